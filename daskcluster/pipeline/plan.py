"""The memory that a job needs, whether it fits where it was sent, and what `--dry-run` prints."""

import math
import shutil
from typing import Any, NamedTuple

from daskcluster.engine.memory import CLIENT_BYTES, WORKER_BYTES, available_memory, in_words
from daskcluster.engine.watch import Client, watched
from daskcluster.errors import InputError
from daskcluster.io.failures import redact
from daskcluster.pipeline.file_counts import summarize_files
from daskcluster.pipeline.job import Job
from daskcluster.pipeline.kind import Json
from daskcluster.pipeline.settings import ClusterSettings
from daskcluster.pipeline.values import span_of

_COPIES_OF_BLOCK = 5  # Read, decoded, turned into features, and one on its way to disk or back.
_COPIES_OF_CENTRES = 4  # As sent, laid out for the kernel, their sums, and those merged.
_GRAPH_BYTES_PER_BLOCK = 20_000  # Tasks and futures in the client.
_SHARE_HELD = 0.5  # Of a worker's memory. Dask spills the rest of the features.


class Needs(NamedTuple):
    """Estimates in bytes, from the input's metadata and the settings."""

    features: int  # Held in memory on threads; spilled if need be on a cluster.
    task: int
    model: int  # In this process.

    def worker(self, threads: int = 1) -> int:
        return WORKER_BYTES + threads * self.task


class Room(NamedTuple):
    """What one worker has."""

    threads: int
    memory: int  # 0 if it has no limit.
    free_disk: int


def needs_of(job: Job) -> Needs:
    """Estimate what the job takes."""
    settings, source = job.settings, job.kind.source
    if isinstance(settings, ClusterSettings):
        k = 1 if settings.k in (None, "auto") else span_of(settings.k)[0]
        whole, sent = job.kind.centre_bytes(min(k, source.rows))
    else:
        assert job.earlier is not None
        whole = job.earlier.partition.centres.nbytes
        sent = whole // 2
    features, everything = job.feature_bytes(), max(source.size_in_bytes(), 1)
    # Pieces are sized by all their columns, but a task reads only its features and those it keeps.
    share = (min(features, everything) + source.size_in_bytes(job.layout.kept)) / everything
    largest = max(sum(segment.size for segment in piece.segments) for piece in source.pieces)
    block = int(largest * min(share, 1))
    return Needs(features, _COPIES_OF_BLOCK * block + _COPIES_OF_CENTRES * sent, 2 * whole)


def require_room(needs: Needs, client: Client | None) -> None:
    """Refuse a job that would run out of memory or of disk where it was sent."""
    free = available_memory()
    if needs.model > free:
        raise InputError(
            f"The centres need about {in_words(needs.model)} in this process, and "
            f"{in_words(free)} is free. Lower k, or the features (--max-features, --pca)."
        )
    if client is not None:
        rooms = watched(client, lambda: client.run(_room, on_error="ignore"))
        _require_worker_memory(needs, list(rooms.values()))
        if rooms and _is_local(client):  # Any other cluster may still be growing.
            _require_disk(needs, list(rooms.values()))
    elif needs.features + needs.model > free:
        raise InputError(
            f"On threads this job needs about {in_words(needs.features + needs.model)} of memory, "
            f"and {in_words(free)} is free. Use --scheduler local, which spills to disk."
        )


def _room(dask_worker: Any) -> Room:
    memory = dask_worker.memory_manager.memory_limit or 0
    free_disk = shutil.disk_usage(dask_worker.local_directory).free
    return Room(dask_worker.state.nthreads, memory, free_disk)


def _require_worker_memory(needs: Needs, rooms: list[Room]) -> None:
    for threads, memory, _ in rooms:
        if 0 < memory < needs.worker(threads):
            raise InputError(
                f"This job needs about {in_words(needs.worker(threads))} on a worker of {threads} "
                f"thread(s), and one has {in_words(memory)}. Start workers with a higher "
                "--memory-limit or a lower --nthreads, or lower --block-size or k."
            )


def _is_local(client: Client) -> bool:
    from distributed import LocalCluster

    return isinstance(client.cluster, LocalCluster)


def _require_disk(needs: Needs, rooms: list[Room]) -> None:
    """Local workers share one disk."""
    spilled = needs.features - _SHARE_HELD * sum(room.memory or math.inf for room in rooms)
    if spilled > (free := rooms[0].free_disk):
        raise InputError(
            f"This job needs about {in_words(spilled)} of disk to spill to, and {in_words(free)} "
            "is free. Set DASK_TEMPORARY_DIRECTORY to a larger disk, or use a cluster."
        )


def plan_of(job: Job, needs: Needs, client: Client | None) -> Json:
    """Return what the job would do."""
    source = job.kind.source
    graph_bytes = _GRAPH_BYTES_PER_BLOCK * len(source.pieces)
    files = summarize_files(source, job.settings, job.has_nothing_new)
    plan = {
        "command": job.settings.command,
        "files": files["read"],
        "skipped_by_reason": files["skipped_by_reason"],
        "rows": source.rows,
        "blocks": len(source.pieces),
        "estimated_memory_bytes": needs.features,
        "estimated_worker_bytes": needs.worker(),
        "estimated_client_bytes": CLIENT_BYTES + needs.model + graph_bytes,
        "scheduler": redact(client.scheduler.address) if client else "threads",
        "output": redact(job.settings.output),
    }
    if job.earlier:
        plan["earlier_model"] = job.earlier.loaded_from
    elif isinstance(job.settings, ClusterSettings) and job.settings.previous:
        plan["earlier_model"] = "none found, so ids would start afresh"
    return {"plan": plan}
