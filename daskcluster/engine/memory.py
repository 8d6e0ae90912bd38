"""How much this process may hold, and how many workers this machine has room for."""

import runpy
from functools import cache
from importlib.metadata import distribution

import psutil
from dask.system import CPU_COUNT

from daskcluster.errors import InputError

CLIENT_BYTES = 500 * 10**6  # The libraries, a local scheduler, and the samples.
_CLIENT_GROWTH = 350 * 10**6  # The part of that which comes after the workers start.
WORKER_BYTES = 300 * 10**6  # The libraries, and what their allocators keep.
_LARGEST_UNSPILLED_BYTES = 2**24


@cache
def memory_limit() -> int:
    """Return the memory of this machine, or of this container if that is less."""
    # Dask knows the cgroup files. Importing its whole package would add 0.4 s to a run on threads.
    path = distribution("distributed").locate_file("distributed/system.py")
    return int(runpy.run_path(str(path))["MEMORY_LIMIT"])


def available_memory() -> int:
    """Return how much more this process and its children may take."""
    within_limit = memory_limit() - psutil.Process().memory_info().rss
    return int(max(0, min(psutil.virtual_memory().available, within_limit)))


def fits_in_memory(size_in_bytes: float) -> bool:
    """Say whether data of this size can be held here, with as much again to work in."""
    return bool(2 * size_in_bytes < available_memory())


def in_words(size_in_bytes: float) -> str:
    """Return a size in the units that `--memory-limit` takes."""
    if size_in_bytes < 10**9:
        return f"{size_in_bytes / 10**6:.0f} MB"
    return f"{size_in_bytes / 10**9:,.1f} GB"


def local_size(workers: int | None, limit: int | None, need: int) -> tuple[int, int]:
    """Return how many workers to start here and the memory of each, given what each will `need`.

    Dask's own default gives every core a worker and leaves the client nothing.
    """
    if limit and limit < need:
        raise InputError(
            f"This job needs about {in_words(need)} on each worker, and --memory-limit is "
            f"{in_words(limit)}. Raise it, or lower --block-size or k."
        )
    room = max(0, available_memory() - _CLIENT_GROWTH)
    count = workers or max(1, min(CPU_COUNT, room // max(limit or need, 1)))
    if count * need > room:
        remedy = "Lower --workers" if room >= need else "Lower --block-size or k, or add memory"
        raise InputError(
            f"This job needs about {in_words(count * need)} for {count} local worker(s), and "
            f"{in_words(room)} is free for them. {remedy}."
        )
    return count, limit or room // count


def spill_settings(share: int, limit: int) -> dict[str, float]:
    """Return Dask's settings for a worker with this `share` of the features and this memory.

    Dask drops a block from disk as it reads it back, so passes over more than fits would write
    every block again. It leaves a value that is larger than its target on disk, written once.
    """
    name = "distributed.worker.memory.target"
    return {name: _LARGEST_UNSPILLED_BYTES / limit} if share > limit else {}
