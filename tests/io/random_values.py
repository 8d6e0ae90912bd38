"""Random Arrow types and values, biased towards those that readers get wrong."""

import datetime as dt
from decimal import Decimal

import pyarrow as pa

FRAGMENTS = [
    *("a", "word ", "é", "书", "🙂", "\ufeff", " ", "NaN", "null", "007", "1.0", "2024-01-02"),
    *('"', '""', "'", "\\", "\\n", '\\"', ",", ";", "\t", "|", "\n", "\r\n", "\r", "=1+1", "{}"),
]
INTEGERS = [0, -1, 7, 2**31, 2**53 + 1, -(2**53) - 1, 765611980000000001, 2**63 - 1, -(2**63)]
FLOATS = [0.1, -2.5, 1.0, 1 / 3, 1e-300, 1.5e300, 123456.789]
NAMES = ["a", "b c", "d.e", 'f"g', "é", "Cluster", "h,i"]


def draw_text(rng):
    return "".join(rng.choices(FRAGMENTS, k=rng.randrange(6)))


def draw_time(rng):
    return dt.datetime(1900, 1, 1) + dt.timedelta(microseconds=rng.randrange(2**52))


JSON_SCALARS = {
    pa.string(): draw_text,
    pa.int64(): lambda rng: rng.choice(INTEGERS),
    pa.float64(): lambda rng: rng.choice(FLOATS),
    pa.bool_(): lambda rng: rng.random() < 0.5,
}
PARQUET_SCALARS = JSON_SCALARS | {
    pa.large_string(): draw_text,
    pa.dictionary(pa.int8(), pa.string()): lambda rng: f"{draw_text(rng)}{rng.randrange(999)}",
    pa.binary(): lambda rng: rng.randbytes(rng.randrange(4)),
    pa.int8(): lambda rng: rng.randrange(-128, 128),
    pa.uint64(): lambda rng: rng.choice([0, 2**64 - 1]),
    pa.float32(): lambda rng: rng.choice([0.5, -0.0, float("inf")]),
    pa.decimal128(30, 2): lambda rng: Decimal(rng.choice(INTEGERS)).scaleb(-2),
    pa.date32(): lambda rng: draw_time(rng).date(),
    pa.time64("us"): lambda rng: draw_time(rng).time(),
    pa.timestamp("us"): draw_time,
    pa.timestamp("us", "UTC"): lambda rng: draw_time(rng).replace(tzinfo=dt.UTC),
}
# Arrow cannot write views at a greater depth.
VIEW_TYPES = [pa.string_view(), pa.list_(pa.string_view())]


def draw_type(rng, scalars, max_depth=2):
    """Return one of `scalars`, or lists and structs of them."""
    shape = rng.choice(["scalar", "scalar", "list", "struct"]) if max_depth else "scalar"
    if shape == "list":
        return pa.list_(draw_type(rng, scalars, max_depth - 1))
    if shape == "struct":
        names = rng.sample(NAMES, rng.randint(1, 3))
        return pa.struct({name: draw_type(rng, scalars, max_depth - 1) for name in names})
    return rng.choice(list(scalars))


def draw_value(rng, data_type):
    """Return a Python value of `data_type`, with nulls at every level."""
    if rng.random() < 0.15:
        return None
    if pa.types.is_list(data_type):
        return [draw_value(rng, data_type.value_type) for _ in range(rng.randrange(3))]
    if pa.types.is_struct(data_type):
        return {field.name: draw_value(rng, field.type) for field in data_type}
    return PARQUET_SCALARS.get(data_type, draw_text)(rng)
