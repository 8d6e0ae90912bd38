"""Sends what all blocks share, such as centres or a vocabulary, ahead of a pass's tasks."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dask
from dask.task_spec import Task
from dask.utils import parse_bytes

from daskcluster.engine.alignment import StaysAligned, from_pickle
from daskcluster.engine.execute import Graph
from daskcluster.engine.watch import Client, explaining_failures

SHARED = "daskcluster_shared"  # How the names of these nodes start.

_MOST_INLINE_BYTES = 2**19  # In all of a pass's tasks together.
_MIN_CHUNK_BYTES = 2**12


@contextmanager
def sent_ahead(client: Client, graph: Graph) -> Iterator[Graph]:
    """Yield `graph` without its shared values, which the cluster then knows by the same keys.

    Each goes as a task, since a scattered value dies with its worker. The scheduler keeps only its
    bytes. Tiny values go inside the tasks instead, which saves a third of a short pass.
    """
    from distributed.protocol.pickle import dumps

    shared = {key: dumps(graph[key].value) for key in graph if str(key).startswith(SHARED)}
    tasks = {key: node for key, node in graph.items() if key not in shared}
    if sum(map(len, shared.values())) * len(tasks) <= _MOST_INLINE_BYTES:
        inline = {key: Task(None, pickle.loads, value) for key, value in shared.items()}
        yield {
            key: node.substitute(inline) if isinstance(node, Task) else node
            for key, node in tasks.items()
        }
        return
    with explaining_failures(client):
        futures = [_submit_pickle(client, key, shared[key]) for key in shared]
    try:
        yield tasks
    finally:
        for future in futures:
            future.release()


def _submit_pickle(client: Client, key: str, pickled: bytes) -> Any:
    """Return the future of the unpickled value, sent in chunks below Dask's large-graph warning.

    The warning is meant for data, not for a large model, but its threshold is process-wide.
    """
    threshold = parse_bytes(dask.config.get("distributed.admin.large-graph-warning-threshold"))
    chunk_bytes = max(_MIN_CHUNK_BYTES, threshold * 3 // 4)
    if len(pickled) <= chunk_bytes:
        return client.submit(from_pickle, pickled, key=key)
    chunks = [
        client.submit(bytes, pickled[start : start + chunk_bytes], key=(f"{key}-chunk", start))
        for start in range(0, len(pickled), chunk_bytes)
    ]
    return client.submit(_unpickle_chunks, *chunks, key=key)


def _unpickle_chunks(*chunks: bytes) -> StaysAligned:
    return from_pickle(b"".join(chunks))
