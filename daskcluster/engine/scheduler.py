"""Chooses where a job runs, and starts or joins that scheduler."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from daskcluster.engine import memory
from daskcluster.engine.execute import active_client, limit_threads
from daskcluster.engine.leftovers import releasing_futures
from daskcluster.engine.logs import filter_dask_logs
from daskcluster.engine.memory import WORKER_BYTES, fits_in_memory, local_size, spill_settings
from daskcluster.engine.watch import Client

# Dask has workers return every small buffer to the system, and a third of their time then goes on
# page faults. These return only the large ones, and take those in huge pages.
ALLOCATOR = {
    "MALLOC_MMAP_THRESHOLD_": 2**22,
    "MALLOC_TRIM_THRESHOLD_": 2**25,
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}


@contextmanager
def open_scheduler(
    choice: str,
    workers: int | None,
    memory_limit: int | None,
    feature_bytes: int,
    worker_bytes: int = WORKER_BYTES,
) -> Iterator[Client | None]:
    """Yield the client for `choice` (auto, threads, local or an address); None means threads."""
    if choice == "auto":
        if client := active_client():
            with releasing_futures():
                yield client
            return
        fits = memory_limit is None and fits_in_memory(feature_bytes)
        choice = os.environ.get("DASK_SCHEDULER_ADDRESS") or ("threads" if fits else "local")
    if choice == "threads":
        with limit_threads(workers):
            yield None
        return
    from daskcluster.engine.connect import connected

    if choice == "local":
        workers, memory_limit = local_size(workers, memory_limit, worker_bytes)
        worker_settings = spill_settings(feature_bytes // workers, memory_limit)
        with (
            local_cluster(workers, memory_limit, worker_settings) as cluster,
            connected(cluster) as client,
        ):
            yield client
    else:
        with connected(choice) as client:
            yield client


@contextmanager
def local_cluster(
    workers: int,
    memory_limit: int | None = None,
    worker_settings: dict[str, Any] | None = None,
    *,
    encrypted: bool = True,
) -> Iterator[Any]:
    """Yield a cluster of `workers` processes. `memory_limit` defaults to an even split."""
    from daskcluster.engine.local_cluster import start_cluster

    limit = memory_limit or memory.memory_limit() // workers
    with (
        filter_dask_logs(logging.CRITICAL),  # The client reports failures.
        start_cluster(workers, limit, worker_settings or {}, ALLOCATOR, encrypted) as cluster,
    ):
        yield cluster
