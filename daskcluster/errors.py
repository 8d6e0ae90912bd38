"""The failures that users can act on. Each message gives the cause and the remedy."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class Excerpt(str):
    """A part of an `InputError`'s message that quotes the input. `--no-examples` omits it."""

    def __repr__(self) -> str:
        return "Excerpt(...)"  # A Dask worker logs the `repr` of a task's exception.


class InputError(ValueError):
    """Bad input or usage. The command exits with status 2.

    The message is the arguments, concatenated. It must be complete without any `Excerpt`:
    `InputError("a.csv has a short row", Excerpt(f", which starts {text!r}"), ". Correct it.")`.
    """

    def __str__(self) -> str:
        return "".join(map(str, self.args))


class RunError(RuntimeError):
    """The surroundings failed: a full disk, a lost scheduler. The command exits with status 1."""


class GateError(RuntimeError):
    """A result missed a quality gate and was not published. The command exits with status 3."""


@contextmanager
def omit_excerpts() -> Iterator[None]:
    """Remove whatever may quote the input from an exception that leaves the block."""
    try:
        yield
    except InputError as error:
        error.args = tuple(part for part in error.args if not isinstance(part, Excerpt))
        raise error from None
    except RunError, GateError, OSError, MemoryError:
        raise
    except Exception as error:  # A library's message may quote the value that it failed on.
        message = f"{type(error).__name__}. Run without --no-examples to see its message."
        raise RuntimeError(message).with_traceback(error.__traceback__) from None


def nearest_names(name: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the likely meaning of a misspelt name."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    close = get_close_matches(name.casefold(), by_folded, n=3)
    if close:
        return f"Did you mean {' or '.join(repr(by_folded[match]) for match in close)}?"
    shown = [repr(candidate) for candidate in by_folded.values()]
    return f"Choose from {', '.join(shown[:20])}{', ...' if len(shown) > 20 else '.'}"
