"""Judges whether the first row of a CSV file names its columns. If it is data, it would be lost."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise

import pyarrow as pa

from daskcluster.io.numbers import MISSING_VALUES

_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")
_MISSING = re.compile(r"(?i)\W*|nan|[-+]?inf")
_USUAL_NAME = re.compile(
    r"(?i)(\w+[ _]){,2}(id|name|label|type|text|title|body|content|comment|review|message|feedback"
    r"|description|question|query|sentence|date)s?"
)
# In Thai, Chinese and other scripts without spaces, a word is about three characters.
_WORD = re.compile(r"[\u0e00-\u109f\u3040-\u9fff]{1,3}|[^\s\u0e00-\u109f\u3040-\u9fff]+")
_RARE_FRACTION = 0.02


def may_be_data(
    header: Sequence[str], numeric_names: Sequence[str], read_sample: Callable[[], pa.Table]
) -> bool:
    """Say whether `header` may be a title or a row of data.

    `numeric_names` are its cells above columns of numbers. `read_sample` returns the first values
    of the other columns, named by their cells of `header`.
    """
    # Only a saved index, which comes first, goes without a name.
    if any(previous and not name for previous, name in pairwise(header)):
        return True
    names = [n for n in numeric_names if n not in MISSING_VALUES and not _MISSING.fullmatch(n)]
    if not all(map(_NUMBER.fullmatch, names)):
        return False
    sample = read_sample()
    samples = (column.drop_null().to_pylist() for column in sample.columns)
    scores = list(map(_score_as_value, sample.column_names, samples, strict=True))
    is_sequence = len(names) > 1 and all(
        a.isdecimal() and b.isdecimal() and int(b) == int(a) + 1 for a, b in pairwise(names)
    )
    return sum(scores) + bool(names and not is_sequence) > 0


def _score_as_value(cell: str, values: Sequence[str]) -> int:
    """Return how much `cell` resembles the `values` below it: negative if it is like a name."""
    if cell in MISSING_VALUES or not values:
        return 0
    if _USUAL_NAME.fullmatch(cell) and values.count(cell) < 2:
        return -2
    has_digit = re.search(r"\d", cell)
    if cell in values or (has_digit and _mask_digits(cell) in map(_mask_digits, values)):
        return 1
    if all(re.search(r"[\d@/]", value) for value in values) and not re.search(r"[\d@/ ]", cell):
        return -2  # Above dates, ids, addresses or paths.
    # Good-Turing: the fraction of values that occur once estimates the chance of a new one.
    if sum(values.count(value) == 1 for value in values) < _RARE_FRACTION * len(values):
        return -1
    if cell.endswith(("?", ":")) and not any(value.endswith(cell[-1]) for value in values):
        return -1  # The question of a survey.
    word_count = _count_words(cell)
    shorter_count = sum(_count_words(value) <= word_count for value in values)
    is_usual_length = word_count > 1 and shorter_count / len(values) > _RARE_FRACTION
    has_phrases = 2 * sum(_count_words(value) > 1 for value in values) > len(values)
    return 2 if word_count > 7 else int(has_phrases and (is_usual_length or word_count > 3))


def _mask_digits(text: str) -> str:
    return re.sub(r"\d+", "0", text[:100])


def _count_words(text: str) -> int:
    return len(_WORD.findall(text, endpos=200))
