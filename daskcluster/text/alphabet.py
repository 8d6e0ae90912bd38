"""What each Unicode character is to the tokeniser, worked out when the character is first met."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from daskcluster.kernels.words import (
    KIND_SHIFT,
    LENGTH_SHIFT,
    LETTER,
    LONGEST_SPELLING,
    MARK,
    SEPARATOR,
    UNSPACED,
)
from daskcluster.text.rules import TextRules

_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u1950-\u19df\u1a20-\u1aaf"  # Thai to Tai Tham
    "\u3005-\u3007\u3040-\u312f\u31f0-\u31ff\uff66-\uff9f"  # Kana and Bopomofo
    "\u3400-\u9fff\ua000-\ua48f\uf900-\ufaff\U00020000-\U0003ffff]"  # Han and Yi
)
# Soft hyphen, joiners and variation selectors shape a word without ending or changing it.
_INVISIBLE = re.compile("[\xad\u034f\u200c\u200d\u2060\ufe00-\ufe0f\U000e0100-\U000e01ef]")
_GLYPH_VARIANTS = ("<wide>", "<narrow>", "<font>", "<initial>", "<medial>", "<final>", "<isolated>")
_LONGEST_COMPOSED = 1000  # Characters. Ordering a run of marks takes quadratic time.

# The words that `tidy_word` may change or drop, in Arrow's regular expressions.
UNTIDY_WORD = r"\pM|[\x{1100}-\x{11ff}]|σ$|^.$"


class Alphabet:
    """The table that `fold_text` reads. Threads share it: an entry has one possible value."""

    def __init__(self, lowercase: bool, strip_accents: str | None, fold_variants: bool) -> None:
        self.lowercase, self.strip_accents = lowercase, strip_accents
        self.fold_variants = fold_variants
        self.entries: NDArray[np.int64] = np.zeros(0x110000, np.int64)

    def learn(self, code_points: Iterable[int]) -> None:
        """Fill in the entries of these code points."""
        for point in code_points:
            spelling = self._fold(chr(point))
            encoded = spelling.encode()
            self.entries[point] = (
                _kind(spelling) << KIND_SHIFT
                | len(encoded) << LENGTH_SHIFT
                | int.from_bytes(encoded, "little")
            )

    def respell(self, term: str) -> str:
        """Return a term that a user wrote as the tokeniser would spell it."""
        if term.isascii():
            return term
        words = "".join(map(self._fold, term)).split()
        return " ".join(self.tidy_word(word) or word for word in words) or term

    def tidy_word(self, word: str) -> str:
        """Apply the rules that span characters. A word that is too short becomes empty."""
        if len(word) > _LONGEST_COMPOSED:
            return word
        if self.lowercase:
            word = word.replace("i\u0307", "i")  # What İ folds to.
            word = word[:-1] + "ς" if word.endswith("σ") else word
        word = unicodedata.normalize("NFC", word)
        return word if len(word) > 1 or _UNSPACED.match(word) else ""

    def _fold(self, character: str) -> str:
        if _INVISIBLE.match(character):
            return ""
        text = character
        is_variant = text.isalnum() and unicodedata.decomposition(text).startswith(_GLYPH_VARIANTS)
        if is_variant and self.fold_variants:
            text = unicodedata.normalize("NFKC", text)
        if self.lowercase:
            text = text.casefold()
        if self.strip_accents:
            parts = unicodedata.normalize("NFKD", text)
            if self.strip_accents == "ascii":
                text = "".join(part for part in parts if part.isascii())
            else:
                text = "".join(part for part in parts if not unicodedata.combining(part))
        text = "".join(map(_kept, unicodedata.normalize("NFC", text)))
        if len(text.encode()) > LONGEST_SPELLING:
            text = _kept(character)
        return " " if text.isspace() else text


def _is_mark(character: str) -> bool:
    return unicodedata.category(character) in ("Mn", "Mc")


def _kept(character: str) -> str:
    return character if character.isalnum() or character == "_" or _is_mark(character) else " "


def _kind(spelling: str) -> int:
    if not spelling or _is_mark(spelling[0]):
        return MARK
    if spelling == " ":
        return SEPARATOR
    return UNSPACED if _UNSPACED.match(spelling) else LETTER


_shared_alphabet = cache(Alphabet)


def alphabet_for(rules: TextRules) -> Alphabet:
    """Return this process's alphabet for `rules`."""
    return _shared_alphabet(bool(rules.lowercase), rules.strip_accents, rules.fold_variants)
