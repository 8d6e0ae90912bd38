"""The program of a local worker process. Its standard input is a socket to its supervisor."""

import asyncio
import os
import shutil
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import dask
from distributed import Worker

from daskcluster.engine import tls


class WithoutHttpServer:
    """Mixin for a Dask server. Its HTTP routes show logs, tasks and stacks to any local user."""

    def start_http_server(self, *args: Any, **kwargs: Any) -> None:
        """Open no port. Dask has no setting for that."""


class _LocalWorker(WithoutHttpServer, Worker):
    pass


async def _run_worker(supervisor: Connection[Any, Any]) -> None:
    config, options = supervisor.recv()
    dask.config.update(dask.config.config, config)
    tls.dask_setup()
    worker = _LocalWorker(**options)
    arguments = supervisor, worker.local_directory
    threading.Thread(target=_exit_on_eof, args=arguments, daemon=True).start()
    await worker
    supervisor.send(worker.local_directory)
    await worker.finished()
    os._exit(0)  # Interpreter shutdown would wait for running tasks, and collect numba's objects.


def _exit_on_eof(supervisor: Connection[Any, Any], spill_directory: str) -> None:
    """Exit when the client's process does, so that no task writes after a killed job."""
    with suppress(EOFError, OSError):
        supervisor.recv()
    shutil.rmtree(spill_directory, ignore_errors=True)
    os._exit(1)


if __name__ == "__main__":
    asyncio.run(_run_worker(Connection(0)))
