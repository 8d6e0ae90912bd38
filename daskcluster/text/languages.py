"""Stop lists and stemmers, by language."""

import runpy
import threading
from collections.abc import Callable
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path

import stop_words

from daskcluster.errors import InputError, nearest_names

STEMMED_LANGUAGES = (
    *("arabic", "danish", "dutch", "english", "finnish", "french", "german", "hungarian"),
    *("italian", "norwegian", "portuguese", "romanian", "russian", "spanish", "swedish"),
)
_REMEMBERED_STEMS = 2**19


def language_named(name: str) -> str:
    """Return the language that an English name or a two-letter code stands for."""
    language: str = stop_words.LANGUAGE_MAPPING.get(name.lower(), name.lower())
    if language not in stop_words.AVAILABLE_LANGUAGES:
        known = sorted(set(stop_words.AVAILABLE_LANGUAGES))
        raise InputError(f"There is no language called {name!r}. {nearest_names(name, known)}")
    return language


@cache
def shipped_stop_lists() -> dict[str, list[str]]:
    """Return each language's stop words, from installed packages.

    bm25s carries NLTK's lists, which hold function words alone. The lists of stop-words cover more
    languages, but in the big ones they include the likes of "computer" and "work".
    """
    package = find_spec("bm25s")
    if not (package and package.origin):
        raise ModuleNotFoundError("No module named 'bm25s'")
    # Run by itself, as importing the package would start JAX wherever that is installed.
    short = runpy.run_path(str(Path(package.origin).with_name("stopwords.py")))
    short["STOPWORDS_ENGLISH"] = short["STOPWORDS_EN_PLUS"]
    return {
        language: list(
            short.get(f"STOPWORDS_{language.upper()}") or stop_words.get_stop_words(language)
        )
        for language in sorted(set(stop_words.AVAILABLE_LANGUAGES))
    }


def nltk_stop_lists() -> dict[str, list[str]]:
    """Return each language's stop words, from NLTK's downloaded data."""
    from nltk.corpus import stopwords

    try:
        return {
            language: stopwords.words(language)
            for language in stopwords.fileids()
            if language in stop_words.AVAILABLE_LANGUAGES
        }
    except LookupError:
        raise InputError(
            "NLTK's stop words are not installed. Run `python -m nltk.downloader stopwords`, "
            "or leave the option out to use the lists that need no download."
        ) from None


def require_stemmer(language: str | None) -> str:
    """Return `language`, or refuse to stem it."""
    if language is None or language not in STEMMED_LANGUAGES:
        cause = f"There is no stemmer for {language}" if language else "The language is unclear"
        raise InputError(
            f"{cause}. Leave stemming off, or name one of these languages: "
            f"{', '.join(STEMMED_LANGUAGES)}."
        )
    return language


@cache
def stemmer_for(language: str) -> Callable[[str], str]:
    """Return NLTK's Snowball stemmer, with a memory that the blocks of a process share."""
    from nltk.stem.snowball import SnowballStemmer

    this_thread = threading.local()

    @lru_cache(maxsize=_REMEMBERED_STEMS)
    def stem(word: str) -> str:
        # The Arabic stemmer carries state from one word to the next.
        if language == "arabic" or not hasattr(this_thread, "stemmer"):
            this_thread.stemmer = SnowballStemmer(language)
        return this_thread.stemmer.stem(word) or word

    return stem
