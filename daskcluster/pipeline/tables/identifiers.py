"""Recognises numbers that identify rather than measure: ids, saved indexes and codes."""

import re
import unicodedata

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from daskcluster.io.tables import TableSource
from daskcluster.pipeline.kind import ADDED_FIELD
from daskcluster.pipeline.tables.numeric_text import read_numbers

_SAMPLE_ROW_COUNTS = (200, 20_000)  # Few columns are still unique after the first.
_EXPECTED_TIES = 20  # A measurement has no tie, where this many are due, once in 1e8 tables.
_SAVED_INDEX = re.compile(r"|index|level_\d+|Unnamed: \d+|__\w*index\w*__|row_?(names?|number)?")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ID_WORDS = {"id", "uid", "uuid", "guid", "pk", "rowid", "idx"}
_SERIAL_WORDS = {"no", "nr", "num", "number", "key", "code", "index"}

# For each kind of code: a pattern to find in the lower-case words of a name, and the range of its
# median value. That tells `mobile`, a number to dial, from `mobile`, a count of minutes.
_CODE_KINDS = {
    "a postal code": (
        r"zip(\b|code)|post(al)? ?(code|n(umme)?r)|postleitzahl|pin ?code"
        r"|\b(plz|cep|fips|zcta|postal)\b",
        (100, 10**9),
    ),
    "a telephone number": (
        r"phone|telef|\b(tel|tlf|mobile?|movil|cell|celular|handy|fax|msisdn|contact)\b",
        (10**6, 10**15),
    ),
    "a country code": (r"country|\b(iso|dial|dialing|dialling|calling|pays)\b", (1, 999)),
    "a code": (
        r"(?<!of )(?<!of|en|de)code$|^cod(igo|ice)? "
        r"|\b(cd|sku|ean|upc|gtin|isbn|ssn|imei|naics|mcc)$",
        (0, 10**19),
    ),
}
_MEASUREMENT_WORD = re.compile(
    r"\b(per|by|in|count|total|sum|avg|average|mean|median|max|min|size|rate|rank|score|share|age"
    r"|year|day|minute|call|visit|user|sale|revenue|income|spend|amount|price|cost|value|profit"
    r"|asset|cap|gdp|byte|population|density|distance|speed|time)s?\b"
)
_MIN_FIXED_WIDTH_DIGITS = 10
_MIN_FIXED_WIDTH_VALUES = 20
_UNIX_TIME = re.compile(r"1\d{9}(\d{3})*")  # From 2001 to 2033, in seconds or a finer unit.


def classify_by_name(field: pa.Field, index_names: list[object]) -> str | None:
    """Return why `field` is no feature, if its name or metadata show that."""
    if ADDED_FIELD.items() <= (field.metadata or {}).items():
        return "added by an earlier run"
    if field.name in index_names or _SAVED_INDEX.fullmatch(field.name.strip()):
        return "a saved index"
    words = _split_words(field.name)
    # A leading id, as in id_customer, is also an ordinary abbreviation, as in id_mm.
    is_leading_id = words[:1] == ["id"] and pa.types.is_integer(field.type)
    return "an id" if is_leading_id or _ID_WORDS.intersection(words[-1:]) else None


def classify_code(name: str, sample: NDArray[np.floating]) -> str | None:
    """Return the kind of code that a column holds, if any, given its name and first values."""
    words, finite = " ".join(_split_words(name)), sample[np.isfinite(sample)]
    values = finite[finite > 0]  # 0 and -1 often stand for a missing code.
    if (
        not len(values)
        or (finite % 1).any()
        or finite.min() < -1
        or _MEASUREMENT_WORD.search(words)
    ):
        return None
    for kind, (pattern, (low, high)) in _CODE_KINDS.items():
        if re.search(pattern, words) and low <= np.median(values) <= high:
            return kind
    # Measurements of this size vary in length. Telephone and account numbers do not.
    smallest, largest = (
        f"{value:.0f}" for value in np.quantile(values, [0.03, 0.97], method="nearest")
    )
    is_fixed_width = len(smallest) == len(largest) >= _MIN_FIXED_WIDTH_DIGITS
    is_time = _UNIX_TIME.fullmatch(smallest) and _UNIX_TIME.fullmatch(largest)
    if is_fixed_width and not is_time and len(values) >= _MIN_FIXED_WIDTH_VALUES:
        return f"a code: the values have {len(largest)} digits"
    return None


def find_serial_numbers(source: TableSource, names: list[str]) -> dict[str, str]:
    """Find whole numbers that never repeat, although they lie too close for that to be chance."""
    for row_count in _SAMPLE_ROW_COUNTS:
        head = source.head(names, row_count)
        names = [name for name in names if len(head[name].unique()) == len(head) > 4]
    serial_names = []
    for name in names:
        values = read_numbers(head, name)
        values = values[~np.isnan(values)]
        is_dense = len(values) ** 2 > 2 * _EXPECTED_TIES * (np.ptp(values) + 1)
        is_named = _SERIAL_WORDS.intersection(_split_words(name)[-1:])
        if not (values % 1).any() and (is_dense or is_named or (np.diff(values) == 1).all()):
            serial_names.append(name)
    return dict.fromkeys(serial_names, "an id: no value repeats")


def _split_words(name: str) -> list[str]:
    unaccented = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFD", name))
    return [word.lower() for word in _WORD.findall(unaccented)]
