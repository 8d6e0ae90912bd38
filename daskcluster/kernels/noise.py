"""Blanks out URLs, e-mail addresses and markup, in time linear in the text."""

from string import ascii_letters, digits, whitespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from daskcluster.kernels.bits import load_prefix, lowest_bit, match_mask, without_lowest_bit
from daskcluster.kernels.jit import kernel

_LETTER, _ALPHANUMERIC, _MAILBOX, _HOST, _URL, _NAME, _GAP, _IN_TAG = 2 ** np.arange(8)
_AHEAD, _BACK = np.array([1, -1])  # NumPy's numbers: numba compiles a call anew for each literal.


def _byte_classes() -> NDArray[np.uint8]:
    alphanumeric = (ascii_letters + digits).encode()
    members = {
        _LETTER: ascii_letters.encode(),
        _ALPHANUMERIC: alphanumeric,
        _MAILBOX: alphanumeric + b"._%+-",
        _HOST: alphanumeric + b"-",
        # A path may be Cyrillic or Greek, but Chinese follows a URL with no space between.
        _URL: {*range(33, 127), *range(0x80, 0xC0), *range(0xC3, 0xE0)} - set(b'<>"'),
        _NAME: alphanumeric + b":-",
        _GAP: whitespace.encode() + b"/",
        _IN_TAG: set(range(256)) - set(b"<>"),
    }
    classes = np.zeros(256, np.uint8)
    for flag, found in members.items():
        classes[list(found)] |= np.uint8(flag)
    return classes


def _word(text: str) -> np.uint64:
    return np.uint64(int.from_bytes(text.encode(), "little"))


_CLASSES = _byte_classes()
_LOWER_CASE = _word(" " * 8)  # ORed in. The words below have spaces where a read is cut short.
_SCRIPT, _STYLE, _WWW = _word("script  "), _word("style   "), _word("www     ")
_SLASHES = _word("://")
_OPEN, _CLOSE, _SLASH, _BANG, _QUERY, _EQUALS = b"<>/!?="
_AT, _DOT, _COLON, _AMPERSAND, _HASH, _SEMICOLON, _SPACE = b"@.:&#; "


@kernel
def _skip(data: NDArray[np.uint8], position: int, stop: int, step: Any, classes: Any) -> int:
    """Walk from `position` towards `stop` while the bytes are in any of `classes`."""
    while position != stop and _CLASSES[data[position]] & classes:
        position += step
    return position


@kernel
def _markup_end(data: NDArray[np.uint8], start: int, end: int) -> int:
    """Return the end of the tag that opens at `start`, or `start` for prose such as "a <b"."""
    close = _skip(data, start + 1, end, _AHEAD, _IN_TAG)
    if close == end or data[close] != _CLOSE:
        return start
    if data[start + 1] == _BANG or data[start + 1] == _QUERY:
        return close + 1
    name = start + 1 + (data[start + 1] == _SLASH)
    if not _CLASSES[data[name]] & _LETTER:
        return start
    name_end = _skip(data, name, close, _AHEAD, _NAME)
    bare = _skip(data, name_end, close, _AHEAD, _GAP) == close
    if bare or data[_skip(data, name_end, close, _AHEAD, _NAME | _GAP)] == _EQUALS:
        return close + 1
    return start


@kernel
def blank_noise(
    data: NDArray[np.uint8], offsets: NDArray[np.int64], entities: NDArray[np.int64]
) -> int:
    """Overwrite the noise in each document with spaces.

    Character references such as "&eacute;" stay: their starts go to `entities[0]`, their ends to
    `entities[1]`, and their number is returned.
    """
    found = 0
    for row in range(len(offsets) - 1):
        done, end = offsets[row], offsets[row + 1]
        code_start, code_entities, code_name = -1, 0, _SCRIPT  # The open <script> or <style>.
        for base in range(done, end, 64):
            signs = match_mask(data, base, _OPEN) | match_mask(data, base, _AT)
            signs |= match_mask(data, base, _AMPERSAND)
            signs |= match_mask(data, base, _COLON) & match_mask(data, base + 1, _SLASH)
            signs |= match_mask(data, base + 3, _DOT) & (
                match_mask(data, base, ord("w")) | match_mask(data, base, ord("W"))
            )
            while signs:
                start = stop = at = base + lowest_bit(signs)
                signs = without_lowest_bit(signs)
                if at < done or at >= end:
                    continue
                sign = data[at]
                if sign == _OPEN:
                    stop = _markup_end(data, at, end)
                    if stop > at:
                        closing = data[at + 1] == _SLASH
                        first = at + 1 + closing
                        length = _skip(data, first, stop, _AHEAD, _NAME) - first
                        name = load_prefix(data, first, length) | _LOWER_CASE
                        if closing and code_start >= 0 and name == code_name:
                            start, found, code_start = code_start, code_entities, -1
                        elif not closing and code_start < 0 and name in (_SCRIPT, _STYLE):
                            code_start, code_entities, code_name = at, found, name
                elif sign == _AMPERSAND:
                    first = at + 1 + (at + 1 < end and data[at + 1] == _HASH)
                    last = _skip(data, first, end, _AHEAD, _ALPHANUMERIC)
                    if first < last < min(end, at + 33) and data[last] == _SEMICOLON:
                        entities[0, found], entities[1, found] = at, last + 1
                        found += 1
                        done = last + 1
                elif sign == _AT:
                    start = _skip(data, at - 1, done - 1, _BACK, _MAILBOX) + 1
                    last = _skip(data, at + 1, end, _AHEAD, _HOST)
                    while start < at and last + 1 < end and data[last] == _DOT:
                        if not _CLASSES[data[last + 1]] & _HOST:
                            break
                        stop = last = _skip(data, last + 1, end, _AHEAD, _HOST)
                elif sign == _COLON:
                    start = _skip(data, at - 1, done - 1, _BACK, _LETTER) + 1
                    if start < at <= end - 3 and load_prefix(data, at, 3) == _SLASHES:
                        stop = _skip(data, at, end, _AHEAD, _URL)
                elif (
                    at <= end - 4
                    and load_prefix(data, at, 3) | _LOWER_CASE == _WWW
                    and (at == done or not _CLASSES[data[at - 1]] & _ALPHANUMERIC)
                ):
                    stop = _skip(data, at, end, _AHEAD, _URL)
                if stop > at:
                    for position in range(start, stop):
                        data[np.uint64(position)] = _SPACE
                    done = stop
    return found
