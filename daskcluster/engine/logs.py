"""Drops Dask's log records about this package's own connections, and no others."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar


@contextmanager
def filter_dask_logs(min_level: int, logger_name: str = "distributed") -> Iterator[None]:
    """Drop records below `min_level` that are logged in this context to the logger or its handlers.

    Dask's event loop runs each call in a copy of the caller's context, so the filter also covers
    the servers and clients that start inside the `with`. Log levels are process-wide; this is not.
    """
    is_active = ContextVar("is_active", default=False)

    def accept_record(record: logging.LogRecord) -> bool:
        is_covered = is_active.get() and record.name.startswith(logger_name)
        return record.levelno >= min_level or not is_covered

    logger = logging.getLogger(logger_name)
    with is_active.set(True), ExitStack() as stack:
        for filterer in (logger, *logger.handlers):
            filterer.addFilter(accept_record)
            stack.callback(filterer.removeFilter, accept_record)
        yield
