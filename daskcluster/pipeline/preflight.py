"""Whether a job can run on the cluster that it was sent to."""

import asyncio
import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

from daskcluster.engine.versions import require_matching_cluster
from daskcluster.engine.watch import Client, watched
from daskcluster.errors import InputError, RunError
from daskcluster.io.locations import InputFile
from daskcluster.io.results import resolved, work_folder
from daskcluster.io.storage import (
    files_under,
    is_local,
    make_folder,
    read_if_present,
    remove,
    remove_folder,
    write_bytes,
)
from daskcluster.io.urls import has_credentials, redact, redact_text
from daskcluster.pipeline.job import Job

_MOST_FILES = 8
_SIGN = "from-client"
_LOOPBACK_HOSTS = (None, "127.0.0.1", "::1", "localhost")


def check_workers(job: Job, client: Client | None) -> None:
    """Refuse a cluster that cannot run this job."""
    if client is None:
        return
    files, out = job.kind.source.files, resolved(job.settings.output)
    _keep_passwords_private(client, [out, *dict.fromkeys(file.origin for file in files)])
    require_matching_cluster(client)
    reads = [partial(_read, file) for file in _representatives(files)]
    if job.settings.dry_run:
        _on_every_worker(client, [*reads, partial(_look_at, _nearest_folder(out), out)])
        return
    folder = f"{work_folder(out)}/{uuid4().hex}"
    try:
        make_folder(folder)
        write_bytes(f"{folder}/{_SIGN}", b"")
        _on_every_worker(client, [*reads, partial(_write, folder, out)])
    finally:
        remove_folder(folder)


def _keep_passwords_private(client: Client, urls: Sequence[str]) -> None:
    """URLs travel to the workers inside tasks."""
    from daskcluster.engine.connect import is_encrypted

    address = client.scheduler.address
    if is_encrypted(address) or urlsplit(address).hostname in _LOOPBACK_HOSTS:
        return
    if url := next(filter(has_credentials, urls), None):
        raise InputError(
            f"The credentials in {redact(url)} would travel to {address} unencrypted. Put them in "
            "each worker's environment instead, or use a tls:// scheduler."
        )


def _representatives(files: Sequence[InputFile]) -> list[InputFile]:
    """Return a file of each named input, or of a few spread over very many."""
    lasts = list({file.origin: file for file in files}.values())
    return lasts[:: 1 + len(lasts) // _MOST_FILES]


def _on_every_worker(client: Client, checks: Sequence[Callable[[], None]]) -> None:
    answers = watched(client, lambda: client.run(_first_failure, checks, on_error="return"))
    # An OSError means that the worker has just left.
    failures = [pair for pair in answers.items() if not isinstance(pair[1], OSError | None)]
    if failures:
        address, error = min(failures)
        raise (InputError if isinstance(error, InputError) else RunError)(
            f"{len(failures)} of {len(answers)} workers cannot reach this job's files. "
            f"On {address}: {error}"
        )


async def _first_failure(checks: Sequence[Callable[[], None]]) -> Exception | None:
    """Return rather than raise, since Dask logs the arguments of a call that fails."""
    try:
        for check in checks:
            await asyncio.to_thread(check)  # The worker's event loop serves other jobs too.
    except Exception as error:
        return (InputError if isinstance(error, InputError) else RunError)(redact_text(str(error)))
    return None


def _read(file: InputFile) -> None:
    file.reading(lambda: file.open().close())


def _write(folder: str, out: str) -> None:
    if read_if_present(f"{folder}/{_SIGN}") is None:
        raise _not_shared(out)
    name = uuid4().hex
    write_bytes(f"{folder}/{name}", b"")
    remove(folder, [name])


def _nearest_folder(out: str) -> str:
    if not is_local(out):
        return work_folder(out)
    return str(next(folder for folder in Path(work_folder(out)).parents if folder.exists()))


def _look_at(folder: str, out: str) -> None:
    """Check what can be checked without writing."""
    if not is_local(folder):
        files_under(folder)
    elif not os.access(folder, os.W_OK):
        raise _not_shared(out)


def _not_shared(out: str) -> InputError:
    return InputError(
        f"Cannot write {redact(out)}: it is not a place that both the client and this worker can "
        "write. Use a shared file system, mounted at the same path, or an object store."
    )
