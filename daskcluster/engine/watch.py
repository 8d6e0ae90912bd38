"""Waits for a cluster without ever hanging on it."""

import asyncio
import concurrent.futures
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

import dask
from dask.utils import parse_timedelta

from daskcluster.errors import RunError

type Client = Any  # distributed.Client, which is slow to import.

_PATIENCE = "120s"
_TICK_SECONDS = 0.2
_PROBE_SECONDS = 1.0
_FEW_WORKERS = 4  # Describing a thousand workers every second would slow the scheduler.


class SchedulerLostError(RunError):
    """Nothing more can be asked of the cluster, not even to clean up."""


def watched[T](
    client: Client, request: Callable[[], Awaitable[T]], tick: Callable[[], None] = lambda: None
) -> T:
    """Return the answer to `request`, or raise RunError once the cluster cannot give one.

    `request` is called on the client's event loop, where its methods return awaitables.
    `tick` is called on this thread, several times a second until then.
    """

    async def ask() -> T:
        return await request()

    with explaining_failures(client):
        loop = client.loop.asyncio_loop
        answer = asyncio.run_coroutine_threadsafe(ask(), loop)
        guard = asyncio.run_coroutine_threadsafe(_guard(client), loop)
        try:
            while not concurrent.futures.wait([answer], _TICK_SECONDS).done:
                if guard.done():
                    guard.result()
                _require_connection(client)
                tick()
            return answer.result()
        finally:
            answer.cancel()
            guard.cancel()


@contextmanager
def explaining_failures(client: Client) -> Iterator[None]:
    """Turn Dask's failures into RunError. A task's own exception passes through."""
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    _require_connection(client)
    try:
        yield
    except KilledWorker as error:
        raise RunError(
            f"Workers died {error.allowed_failures + 1} times while they had the same task, the "
            f"last at {error.last_worker.address}. The usual cause is memory: give workers more "
            "(--memory-limit), or use smaller blocks (--block-size)."
        ) from None
    except CommClosedError:
        raise _lost("the connection broke") from None
    except concurrent.futures.CancelledError as error:
        _require_connection(client)
        reason = getattr(error, "reason", None) or "no reason was given"
        raise RunError(
            f"The scheduler dropped this work ({reason}). See its log, and run again."
        ) from None
    except RunError:
        raise
    except Exception:
        _require_connection(client)
        raise


def _require_connection(client: Client) -> None:
    if client.status != "running":
        raise _lost("the connection closed") from None


def _lost(how: str) -> SchedulerLostError:
    return SchedulerLostError(f"Lost the scheduler: {how}. Check that it is up, and run again.")


def _patience(setting: str) -> float:
    return float(parse_timedelta(dask.config.get(f"daskcluster.{setting}", _PATIENCE)))


async def _guard(client: Client) -> NoReturn:
    """Raise when the scheduler has been silent, or without a usable worker, for too long."""
    last_usable = time.monotonic()
    while True:
        await asyncio.sleep(_PROBE_SECONDS)
        workers = await _workers(client, _FEW_WORKERS)
        if len(workers) == _FEW_WORKERS and not any(map(_is_usable, workers)):
            workers = await _workers(client, -1)
        if any(map(_is_usable, workers)):
            last_usable = time.monotonic()
        elif time.monotonic() - last_usable > (limit := _patience("worker-timeout")):
            raise RunError(
                f"Every worker has been paused for {limit:g} s, being short of memory. Give "
                "workers more (--memory-limit), or use smaller blocks (--block-size)."
                if any(worker["status"] == "paused" for worker in workers)
                else f"The cluster has had no workers for {limit:g} s. Start some, or wait longer "
                "for them, as with DASK_DASKCLUSTER__WORKER_TIMEOUT=30m."
            )


async def _workers(client: Client, count: int) -> list[dict[str, Any]]:
    limit = _patience("scheduler-timeout")
    try:
        async with asyncio.timeout(limit):
            while True:
                with suppress(OSError):  # A busy scheduler may be slow to take a new connection.
                    identity = await client.scheduler.identity(n_workers=count)
                    return list(identity["workers"].values())
                await asyncio.sleep(_PROBE_SECONDS)
    except TimeoutError:
        raise _lost(f"it stopped answering (the limit is {limit:g} s)") from None


def _is_usable(worker: dict[str, Any]) -> bool:
    """A paused worker that is still finishing a task may free memory and go on."""
    busy = worker["metrics"].get("task_counts", {}).get("executing")
    return bool(worker["status"] == "running" or busy)
