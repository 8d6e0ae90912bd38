"""Arrow types for JSON values, chosen so that no value is rounded.

A key whose values share no such type, as long integers and decimals do not, is text as written.
"""

import json
from collections import defaultdict
from functools import reduce
from itertools import accumulate, chain
from typing import Any

import pyarrow as pa

MAX_EXACT_INTEGER = 2**53  # In float64.
# Stands for integers above that, until the types of all runs are merged. It is stored as int64.
LONG_INTEGER = pa.uint64()

_SCALAR_TYPES = {str: pa.string(), float: pa.float64(), bool: pa.bool_(), type(None): pa.null()}
_WIDER_TYPE = {
    frozenset({pa.int64(), pa.float64()}): pa.float64(),
    frozenset({pa.int64(), LONG_INTEGER}): LONG_INTEGER,
}


def infer_type(values: list[Any]) -> pa.DataType:
    """Return the type that holds all of these results of `json.loads`."""
    by_class = defaultdict(list)
    for value in values:
        by_class[type(value)].append(value)
    return reduce(merge_types, map(_infer_class_type, by_class.values()), pa.null())


def _infer_class_type(values: list[Any]) -> pa.DataType:
    if isinstance(values[0], dict):
        by_key = defaultdict(list)
        for key, value in chain.from_iterable(map(dict.items, values)):
            by_key[key].append(value)
        return pa.struct((key, infer_type(members)) for key, members in by_key.items())
    if isinstance(values[0], list):
        return pa.list_(infer_type([*chain.from_iterable(values)]))
    return _SCALAR_TYPES.get(type(values[0])) or choose_integer_type(min(values), max(values))


def choose_integer_type(minimum: int, maximum: int) -> pa.DataType:
    """Return the type of integers in this range."""
    if minimum < -(2**63) or maximum >= 2**63:
        return pa.string()
    return LONG_INTEGER if max(-minimum, maximum) > MAX_EXACT_INTEGER else pa.int64()


def merge_types(first: pa.DataType, second: pa.DataType) -> pa.DataType:
    """Return the type that holds the values of both."""
    if first == second or pa.null() in (first, second):
        return second if first == pa.null() else first
    if pa.types.is_list(first) and pa.types.is_list(second):
        return pa.list_(merge_types(first.value_type, second.value_type))
    if pa.types.is_struct(first) and pa.types.is_struct(second):
        types = {field.name: field.type for field in first}
        for field in second:
            types[field.name] = merge_types(types.get(field.name, pa.null()), field.type)
        return pa.struct(types)
    return _WIDER_TYPE.get(frozenset({first, second}), pa.string())


def build_column(records: list[dict[str, Any]], field: pa.Field) -> pa.Array:
    """Return one key of results of `json.loads` as an array."""
    key = field.name
    return _build_array([record.get(key) for record in records], field.type)


def _build_array(values: list[Any], data_type: pa.DataType) -> pa.Array:
    if data_type == pa.string():
        values = [
            value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False)
            for value in values
        ]
    if not pa.types.is_nested(data_type):
        return pa.array(values, data_type)
    is_null = pa.array([value is None for value in values], pa.bool_())
    if pa.types.is_struct(data_type):
        records = [value or {} for value in values]
        children = [build_column(records, field) for field in data_type]
        return pa.StructArray.from_arrays(children, fields=list(data_type), mask=is_null)
    offsets = pa.array(accumulate((len(value or ()) for value in values), initial=0), pa.int32())
    items = _build_array([*chain.from_iterable(filter(None, values))], data_type.value_type)
    return pa.ListArray.from_arrays(offsets, items, mask=is_null)
