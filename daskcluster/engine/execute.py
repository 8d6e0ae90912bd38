"""Runs a task graph on this process's threads or on a cluster."""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed, wait
from contextlib import AbstractContextManager, suppress
from contextvars import ContextVar
from functools import cache, partial
from typing import Any

import dask.local
import dask.threaded
from dask.system import CPU_COUNT
from dask.task_spec import DataNode

from daskcluster.engine.blas import one_blas_thread
from daskcluster.engine.leftovers import abandon, note_futures
from daskcluster.engine.progress import block_counter
from daskcluster.engine.versions import require_matching_cluster
from daskcluster.engine.watch import Client, explaining_failures, watched

type Graph = dict[Any, Any]
type Key = tuple[str, int]

_this_thread = threading.local()
_thread_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


def limit_threads(thread_count: int | None) -> AbstractContextManager[object]:
    """Run this context's passes on `thread_count` threads. None means Dask's `num_workers`."""
    return _thread_limit.set(thread_count)


def active_client() -> Client | None:
    """Return the `distributed.Client` that the user has open, if any."""
    if "distributed" in sys.modules and not _inside_task():
        with suppress(ValueError):
            return sys.modules["distributed"].default_client()
    return None


def _inside_task() -> bool:
    return getattr(_this_thread, "inside_task", False)


def call_in_task(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call `function` as one core's work: any pass that it starts stays on this thread."""
    outer, _this_thread.inside_task = _inside_task(), True
    try:
        with one_blas_thread():
            return function(*arguments)
    finally:
        _this_thread.inside_task = outer


def run_on_threads(graph: Graph, wanted: Sequence[Key], blocks: Sequence[Key]) -> list[Any]:
    """Return the values of `wanted`. The tasks named in `blocks` count as progress."""
    if _inside_task():
        return list(dask.local.get_sync(graph, list(wanted), callbacks=[]))
    counter, pending = block_counter.get(), set(blocks)

    def count(key: Key, *_: Any) -> None:
        if counter and key in pending:
            pending.remove(key)
            counter(len(blocks) - len(pending), len(blocks))

    def put_in_order(_: Graph, state: dict[str, Any]) -> None:
        state["ready"].sort(key=_in_input_order(blocks))

    # Leaving the pool waits for running tasks, so none writes a file after a failure's clean-up.
    with one_blas_thread(), ThreadPoolExecutor(_thread_count()) as pool:
        callbacks = [(None, put_in_order, None, count, None)]
        return list(dask.threaded.get(graph, list(wanted), pool=pool, callbacks=callbacks))


def run_side_by_side(graph: Graph, wanted: Sequence[Key], blocks: Sequence[Key]) -> list[Any]:
    """As `run_on_threads`, for `blocks` that need only data, and at most one merge.

    Dask takes a millisecond to schedule them, which is more than many passes take.
    """
    values = {key: node() for key, node in graph.items() if isinstance(node, DataNode)}

    def compute(key: Key) -> Any:
        return graph[key](values)

    if len(blocks) <= 1 or _inside_task():
        results = [compute(key) for key in blocks]
    else:
        results = _on_lasting_threads(compute, blocks)
    values.update(zip(blocks, results, strict=True))
    return [values[key] if key in values else compute(key) for key in wanted]


def _on_lasting_threads(compute: Callable[[Key], Any], blocks: Sequence[Key]) -> list[Any]:
    counter, pool = block_counter.get(), _lasting_pool(os.getpid(), _thread_count())
    futures: list[Future[Any]] = []
    with one_blas_thread():
        try:
            futures.extend(pool.submit(compute, key) for key in blocks)
            for done, future in enumerate(as_completed(futures), 1):
                future.result()
                if counter:
                    counter(done, len(blocks))
        finally:  # No task may write a file after a failure's clean-up.
            wait([future for future in futures if not future.cancel()])
    return [future.result() for future in futures]


@cache
def _lasting_pool(process: int, threads: int) -> ThreadPoolExecutor:
    """Starting threads takes longer than a short pass. A forked `process` needs its own."""
    return ThreadPoolExecutor(threads)


def _thread_count() -> int:
    return int(_thread_limit.get() or dask.config.get("num_workers", None) or CPU_COUNT)


def _in_input_order(blocks: Sequence[Key]) -> Callable[[Key], int]:
    """Return priorities by which blocks start in order: a compressed file only reads forwards."""
    return partial(_priority, blocks[0][0])


def _priority(name_of_blocks: str, key: Key) -> int:
    return -1 - key[1] if key[0] == name_of_blocks else 0


def run_on_cluster(
    client: Client, graph: Graph, wanted: Sequence[Key], blocks: Sequence[Key]
) -> list[Any]:
    """Return finished futures for `wanted`. The tasks named in `blocks` count as progress."""
    require_matching_cluster(client)
    counter = block_counter.get()
    with explaining_failures(client):
        keys = [*wanted, *(blocks if counter else ())]
        futures = client.get(graph, keys, sync=False, priority=_in_input_order(blocks))
    results, pending = futures[: len(wanted)], futures[len(wanted) :]
    del futures  # A block's future is dropped once counted, so that its value can be freed.
    note_futures(results)

    async def all_ended() -> None:
        for future in results:
            await future.exception()

    def take_stock() -> None:
        if counter:
            pending[:] = [future for future in pending if not future.done()]
            counter(len(blocks) - len(pending), len(blocks))
        for future in results:
            if future.status in ("error", "cancelled"):
                future.result()

    try:
        watched(client, all_ended, take_stock)
        with explaining_failures(client):
            take_stock()
    except BaseException as error:
        abandon(client, [*results, *pending], blocks[0][0], error)
        raise
    return list(results)


def fetch_from_cluster(client: Client, futures: Sequence[Any]) -> list[Any]:
    """Bring the values of `futures` to this process."""
    return list(watched(client, lambda: client.gather(list(futures))))
