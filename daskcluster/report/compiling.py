"""Notices when numba compiles one of our kernels, as opposed to loading it from its cache."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from numba.core.event import Event, Listener, install_listener


class _FirstCompilation(Listener):
    def __init__(self, announce: Callable[[], None]) -> None:
        self._announce, self._announced = announce, False

    def on_start(self, event: Event) -> None:
        module = event.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("daskcluster.") and not self._announced:
            self._announced = True
            self._announce()

    def on_end(self, event: Event) -> None:
        """Numba requires both methods."""


def on_first_compilation(announce: Callable[[], None]) -> AbstractContextManager[object]:
    """Return a context that calls `announce` once, if this process compiles a kernel in it."""
    context: AbstractContextManager[object]
    context = install_listener("numba:compile", _FirstCompilation(announce))
    return context
