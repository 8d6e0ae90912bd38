"""Reads ranges of a stream that cannot seek, such as one row group or a gzip file.

Starting again for every range would take quadratic time. So a reader that stops short of the end
waits here for a later range. The result is the same whether or not one is found.
"""

import threading
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any

_MOST_WAITING = 16
_WAIT_SECONDS = 60.0


@dataclass(eq=False)
class _Cursor:
    stream: Hashable
    chunks: Iterator[Any]
    position: int = 0
    unread: Any = ()  # The rest of the last chunk, which starts at `position`.


_lock = threading.Lock()
_waiting: dict[_Cursor, threading.Timer] = {}


def read_range(
    stream: Hashable, start_over: Callable[[], Iterator[Any]], start: int, stop: int, end: int
) -> list[Any]:
    """Return items `start` to `stop` of a stream of `end` items, as slices of its chunks.

    `stream` identifies the content, and `start_over` yields its chunks from the beginning.
    """
    cursor = _take(stream, start) or _Cursor(stream, start_over())
    slices = []
    while cursor.position < stop:
        chunk = cursor.unread if len(cursor.unread) else next(cursor.chunks, None)
        if chunk is None:
            raise EOFError("the data ends early")
        used = min(len(chunk), stop - cursor.position)
        if cursor.position + used > start:
            slices.append(chunk[max(start - cursor.position, 0) : used])
        cursor.position, cursor.unread = cursor.position + used, chunk[used:]
    if stop < end:
        _keep(cursor)
    return slices


def _take(stream: Hashable, start: int) -> _Cursor | None:
    with _lock:
        usable = [c for c in _waiting if c.stream == stream and c.position <= start]
        nearest = max(usable, key=lambda cursor: cursor.position, default=None)
        if nearest:
            _waiting.pop(nearest).cancel()
    return nearest


def _keep(cursor: _Cursor) -> None:
    timer = threading.Timer(_WAIT_SECONDS, _drop, [cursor])
    timer.daemon = True
    with _lock:
        _waiting[cursor] = timer
        if len(_waiting) > _MOST_WAITING:
            _waiting.pop(next(iter(_waiting))).cancel()
    timer.start()


def _drop(cursor: _Cursor) -> None:
    with _lock:
        _waiting.pop(cursor, None)
