"""Takes a job's work and data off a cluster that outlives it."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

from daskcluster.engine.watch import Client, SchedulerLostError, watched
from daskcluster.errors import RunError

_DRAIN_SECONDS = 15  # Within the 30 s that Kubernetes and SLURM allow after SIGTERM.
_POLL_SECONDS = 0.1
_job_futures: ContextVar[WeakSet[Any] | None] = ContextVar("job_futures", default=None)


@contextmanager
def releasing_futures() -> Iterator[None]:
    """On leaving, release the futures noted inside: a kept traceback would hold their data."""
    futures: WeakSet[Any] = WeakSet()
    token = _job_futures.set(futures)
    try:
        yield
    finally:
        _job_futures.reset(token)
        for future in list(futures):
            future.release()


def note_futures(futures: Iterable[Any]) -> None:
    """Count `futures` as the current job's, if there is one."""
    if (noted := _job_futures.get()) is not None:
        noted.update(futures)


def abandon(client: Client, futures: Iterable[Any], task_name: str, cause: BaseException) -> None:
    """Drop a pass, and let its running tasks end, so that none writes after the clean-up."""
    for future in futures:
        future.release()
    if isinstance(cause, SchedulerLostError):
        return

    async def drained() -> None:
        await asyncio.sleep(_POLL_SECONDS)
        while any((await client.run(_has_tasks, task_name, on_error="ignore")).values()):
            await asyncio.sleep(_POLL_SECONDS)

    with suppress(RunError, OSError):  # The first failure is the one to tell.
        watched(client, lambda: asyncio.wait_for(drained(), _DRAIN_SECONDS))


def _has_tasks(name: str, dask_worker: Any) -> bool:
    return any(isinstance(key, tuple) and key[0] == name for key in dask_worker.state.tasks)
