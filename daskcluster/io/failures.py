"""Turns storage failures into retries or clear messages, which never show credentials."""

import errno
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from lzma import LZMAError
from typing import Literal

import pyarrow as pa

from daskcluster.errors import Excerpt, InputError, RunError
from daskcluster.io.urls import redact, redact_text

__all__ = ["attempt", "explained", "is_missing", "is_transient", "redact", "refusing_damage"]

RETRY_PAUSES = (0.1, 0.5, 2.0)  # Seconds.

_PASSING = {errno.EIO, errno.EAGAIN, errno.EBUSY, errno.EINTR, errno.ESTALE, errno.ETIMEDOUT}
_PASSING |= {errno.ENETDOWN, errno.ENETUNREACH, errno.EHOSTUNREACH}
_PASSING |= {getattr(errno, "EREMOTEIO", errno.EIO)}  # How s3fs reports a server's internal error.
# Top-level packages whose exception classes mean that a request failed.
_CLIENT_LIBRARIES = {"aiobotocore", "aiohttp", "botocore", "fsspec", "requests"}
_CLIENT_LIBRARIES |= {"azure", "gcsfs", "google", "grpc", "httpx", "httpx2", "huggingface_hub"}
# These also report a failed request as a plain ValueError, RuntimeError or OSError.
_UNTYPED_ERROR_LIBRARIES = {"adlfs", "gcsfs"}
_AUTHENTICATION_ERROR_NAMES = ("Credential", "Authentication", "RefreshError", "NonRetryableError")
_TRANSIENT_STATUS_CODES = {408, 429, 500, 502, 503, 504}


def attempt[T](verb: Literal["read", "write", "list"], url: str, action: Callable[[], T]) -> T:
    """Return `action()`, retrying transient storage errors."""
    pauses = iter(RETRY_PAUSES)
    while True:
        try:
            return action()
        except Exception as error:
            if isinstance(error, ValueError) and "support range requests" in str(error):
                raise InputError(
                    f"The server of {redact(url)} cannot send parts of a file. Download it first."
                ) from None
            if not (isinstance(error, OSError) or _is_client_error(error)):
                raise
            if not (is_transient(error) and (pause := next(pauses, None)) is not None):
                # The original may quote the URL's credentials, so it is not chained.
                raise explained(verb, url, error) from None
        time.sleep(pause)


def _get_library(error: BaseException) -> str:
    return type(error).__module__.partition(".")[0]


def _is_client_error(error: BaseException) -> bool:
    """Say whether a storage client library defines the class of `error`, or raised it."""
    modules = [
        frame.f_globals.get("__name__") for frame, _ in traceback.walk_tb(error.__traceback__)
    ]
    return _get_library(error) in _CLIENT_LIBRARIES or (
        isinstance(error, ValueError | RuntimeError | OSError)
        and any(str(name).partition(".")[0] in _UNTYPED_ERROR_LIBRARIES for name in modules[-1:])
    )


def _iterate_causes(error: BaseException | None) -> Iterator[BaseException]:
    """Yield `error` and its causes. adlfs and fsspec's HTTP client wrap the informative one."""
    while error is not None:
        yield error
        error = error.__cause__


def _get_http_status(error: BaseException) -> int | None:
    """Read aiohttp's `status`, Azure's and Hugging Face's `status_code`, or Google's `code`."""
    for cause in _iterate_causes(error):
        if _get_library(cause) in _CLIENT_LIBRARIES:
            for owner in (cause, getattr(cause, "response", None)):
                for name in ("status", "status_code", "code"):
                    if isinstance(status := getattr(owner, name, None), int):
                        return status
    return None


def _is_access_denied(error: BaseException) -> bool:
    return _get_http_status(error) in (401, 403) or any(
        isinstance(cause, PermissionError)
        or any(name in type(cause).__name__ for name in _AUTHENTICATION_ERROR_NAMES)
        or (type(cause) is OSError and str(cause).startswith("Forbidden"))  # gcsfs's 403.
        for cause in _iterate_causes(error)
    )


def is_transient(error: BaseException) -> bool:
    """Say whether a retry may succeed."""
    if _is_access_denied(error):
        return False
    if status := _get_http_status(error):
        return status in _TRANSIENT_STATUS_CODES or status < 400
    return _get_library(error) in _CLIENT_LIBRARIES or any(
        isinstance(cause, ConnectionError | TimeoutError)
        or getattr(cause, "errno", None) in _PASSING
        for cause in _iterate_causes(error)
    )


def is_missing(error: BaseException) -> bool:
    """Say whether the path does not exist. Over HTTP, any failure is a FileNotFoundError."""
    if status := _get_http_status(error):
        return status == 404
    return isinstance(error, FileNotFoundError | NotADirectoryError) and not is_transient(error)


def explained(verb: str, url: str, error: Exception) -> InputError | RunError:
    """Return the error to show for a failure to read, write or list `url`."""
    code = getattr(error, "errno", None)
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    if text == url and error.__cause__:  # fsspec's HTTP client.
        text = str(error.__cause__)
    cause = " ".join(redact_text(str(text), url).split()).rstrip(".")
    start = f"Cannot {verb} {redact(url)}"
    if code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return RunError(f"{start}: the disk is full ({cause}). Free some space and run again.")
    if _is_access_denied(error) or code == errno.EROFS:
        return InputError(f"{start}: {cause}. Check the permissions and credentials.")
    if is_missing(error) or isinstance(error, IsADirectoryError):
        return InputError(f"{start}: {cause}. Check the path, and that every worker can reach it.")
    return RunError(f"{start}: {cause}. Check the storage and the connection, and run again.")


@contextmanager
def refusing_damage(file: object, kind: str) -> Iterator[None]:
    """Refuse a file that its decoder rejects, while failures of the storage pass through."""
    try:
        yield
    except (pa.ArrowException, LZMAError, OSError, EOFError, UnicodeError) as error:
        # Arrow reports damage as a plain OSError with no number.
        from_storage = isinstance(error, OSError) and (error.errno or type(error) is not OSError)
        if from_storage or _is_client_error(error) or isinstance(error, MemoryError):
            raise
        raise InputError(
            f"{file} is not a whole {kind} file",
            Excerpt(f": {redact_text(str(error)).strip().rstrip('.')}"),
            ". Write it again, or leave it out.",
        ) from None
