"""Everything that decides how text becomes weighted terms, and the command's choice of it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real

from daskcluster.errors import InputError
from daskcluster.text.languages import (
    language_named,
    nltk_stop_lists,
    require_stemmer,
    shipped_stop_lists,
)

DEFAULT_MAX_FEATURES = 2**16  # Keeps a thousand centres within a quarter of a gigabyte.


@dataclass(frozen=True)
class TextRules:
    """Fields that scikit-learn's `TfidfVectorizer` has too mean the same here."""

    lowercase: bool = True
    strip_accents: str | None = None
    fold_variants: bool = False  # Full-width, mathematical and other glyph forms of a letter.
    drop_noise: bool = False  # URLs, e-mail addresses, markup, bare numbers and endless words.
    splitter: Callable[[str], Iterable[str]] | None = None  # Takes the place of the four above.
    language: str | None = None
    detect_language: bool = False
    stop_words: tuple[str, ...] = ()  # Spelt as the tokeniser spells them.
    stop_lists: Mapping[str, Sequence[str]] | None = None  # As written; the language picks one.
    stem: bool = False
    ngram_range: tuple[int, int] = (1, 1)
    min_df: float | None = 1  # None follows the size of the corpus.
    max_df: float = 1.0
    max_features: int | None = None
    count_empty: bool = True  # Whether documents with no term count in shares and in the IDF.
    binary: bool = False
    sublinear_tf: bool = False
    use_idf: bool = True
    smooth_idf: bool = True
    norm: str | None = "l2"
    dtype: str = "float64"

    def __post_init__(self) -> None:
        for name, limit in (("min_df", self.min_df), ("max_df", self.max_df)):
            if limit is not None and not _is_count(limit) and not _is_share(limit):
                raise InputError(
                    f"{name} is {limit!r}. Give a number of documents, such as 5, "
                    "or a share of them from 0.0 to 1.0."
                )
        same_unit = _is_count(self.min_df) == _is_count(self.max_df)
        if self.min_df is not None and same_unit and self.min_df > self.max_df:
            raise InputError(f"max_df ({self.max_df}) is below min_df ({self.min_df}). Raise it.")
        if self.max_features is not None and not _is_count(self.max_features):
            raise InputError(f"max_features is {self.max_features!r}. Give a whole number from 1.")
        sizes = self.ngram_range
        if not (len(sizes) == 2 and all(map(_is_count, sizes)) and sizes[0] <= sizes[1]):
            raise InputError(
                f"The n-gram range is {sizes!r}. Give the fewest and the most words in a term, "
                "such as 1 and 2."
            )
        _require_choice("norm", self.norm, ("l1", "l2", None))
        _require_choice("strip_accents", self.strip_accents, ("ascii", "unicode", None))
        _require_choice("dtype", self.dtype, ("float32", "float64"))


def _is_count(value: object) -> bool:
    return isinstance(value, Integral) and int(value) >= 1


def _is_share(value: object) -> bool:
    return isinstance(value, Real) and 0 <= float(value) <= 1


def _require_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise InputError(f"{name} is {value!r}. Choose from {', '.join(map(repr, choices))}.")


def command_rules(
    *,
    language: str | None = None,
    stem: bool = False,
    stop_words: str | list[str] | None = None,
    min_df: float | None = None,
    max_df: float | None = None,
    max_features: int | None = None,
    ngrams: tuple[int, int] = (1, 1),
) -> TextRules:
    """Return the rules of `daskcluster text`; None stands for its default.

    `stop_words` is a language, "nltk", "none" or the words themselves.
    """
    language = None if language is None else language_named(language)
    if stem and language:
        require_stemmer(language)
    return TextRules(
        fold_variants=True,
        drop_noise=True,
        language=language,
        detect_language=language is None,
        stop_lists=_stop_lists(stop_words, language),
        stem=stem,
        ngram_range=ngrams,
        min_df=min_df,
        max_df=1.0 if max_df is None else max_df,
        max_features=DEFAULT_MAX_FEATURES if max_features is None else max_features,
        count_empty=False,
        sublinear_tf=True,
        dtype="float32",
    )


ANY_LANGUAGE = "*"  # The key of a stop list that applies whatever the language is.


def _stop_lists(choice: str | list[str] | None, language: str | None) -> dict[str, list[str]]:
    if choice is None:
        return shipped_stop_lists()
    if not isinstance(choice, str):
        return {ANY_LANGUAGE: list(choice)}
    if choice.lower() == "none":
        return {}
    if choice.lower() != "nltk":
        return {ANY_LANGUAGE: shipped_stop_lists()[language_named(choice)]}
    lists = nltk_stop_lists()
    if language and language not in lists:
        raise InputError(f"NLTK has no stop words for {language}. Leave the option out.")
    return lists
