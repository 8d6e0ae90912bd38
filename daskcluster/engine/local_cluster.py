"""A scheduler in this process and workers in child processes, listening on 127.0.0.1 alone.

Dask's `Nanny` starts workers through `multiprocessing`, which runs the user's script again in each.
It also passes their settings through this process's `os.environ` and Dask configuration.
"""

import asyncio
import logging
import os
import pickle
import shutil
import subprocess
import sys
from collections import deque
from contextlib import suppress
from multiprocessing import Pipe
from typing import Any

import dask
import psutil
from distributed import LocalCluster, Scheduler, Security, SpecCluster
from distributed.deploy.spec import ProcessInterface
from tornado.ioloop import IOLoop

from daskcluster.engine import local_worker
from daskcluster.errors import RunError

_MONITOR_INTERVAL_SECONDS = 0.1
_POLL_INTERVAL_SECONDS = 0.005


class _LocalScheduler(local_worker.WithoutHttpServer, Scheduler):
    def __init__(self, **options: Any) -> None:
        # Dask starts no profiler thread, which would contend for the GIL, if the loop has this.
        IOLoop.current().profile = deque()  # type: ignore[attr-defined]
        super().__init__(**options)


class _WorkerSupervisor(ProcessInterface):
    """Runs one worker process, and restarts it when it exits or exceeds its memory limit."""

    def __init__(
        self, scheduler: str, environment: dict[str, str], config: dict[str, Any], **options: Any
    ) -> None:
        super().__init__()
        self._environment, self._config = environment, config
        self._options = options | {"scheduler_ip": scheduler}
        fraction = dask.config.get("distributed.worker.memory.terminate", config=config)
        self._max_rss_bytes = fraction * options["memory_limit"] or float("inf")
        self._spill_directory: str | None = None
        self._monitor_task: asyncio.Task[None] | None = None

    async def start(self) -> None:
        await self._start_process()
        self._monitor_task = asyncio.create_task(self._monitor_process())
        await super().start()

    async def close(self) -> None:
        if self._monitor_task:
            self._monitor_task.cancel()
        if hasattr(self, "process"):  # `Popen` may have failed.
            await self._stop_process()
        await super().close()

    async def _start_process(self) -> None:
        # The TLS key goes through a socket: other users can read a command line.
        self._connection, child_connection = Pipe()
        with child_connection:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", local_worker.__name__],
                stdin=child_connection.fileno(),
                env=self._environment,
                process_group=0,  # Ctrl-C signals the foreground group; the client stops workers.
            )
        try:
            self._connection.send_bytes(pickle.dumps((self._config, self._options)))
            while not self._connection.poll():
                await asyncio.sleep(_POLL_INTERVAL_SECONDS)
            self._spill_directory = self._connection.recv()
        except EOFError, OSError:
            raise RunError(
                f"A local worker exited with status {self.process.wait()} during start-up. "
                "See its output above, or use --scheduler threads."
            ) from None

    async def _stop_process(self) -> None:
        self.process.kill()
        while self.process.poll() is None:
            await asyncio.sleep(_POLL_INTERVAL_SECONDS)
        self._connection.close()
        if self._spill_directory:
            shutil.rmtree(self._spill_directory, ignore_errors=True)

    async def _monitor_process(self) -> None:
        with suppress(RunError):  # If no worker is left, the client's worker timeout reports it.
            while True:
                await asyncio.sleep(_MONITOR_INTERVAL_SECONDS)
                if self._needs_restart():
                    await self._stop_process()
                    await self._start_process()

    def _needs_restart(self) -> bool:
        with suppress(psutil.NoSuchProcess):
            if self.process.poll() is None:
                rss_bytes = psutil.Process(self.process.pid).memory_info().rss
                return bool(rss_bytes > self._max_rss_bytes)
        return True


class _SupervisedCluster(LocalCluster):
    """A `LocalCluster` built from specifications: its own constructor fixes the scheduler class."""

    processes = True

    def __init__(self, **specifications: Any) -> None:
        try:
            SpecCluster.__init__(self, **specifications)
        except BaseException:  # Dask cleans up after an `Exception`, but not after Ctrl-C.
            with suppress(Exception):
                self.close()
            raise


def start_cluster(
    worker_count: int,
    memory_limit: int,
    worker_settings: dict[str, Any],
    variables: dict[str, Any],
    encrypted: bool,
) -> Any:
    """Return a running cluster of single-threaded workers, each of `memory_limit` bytes.

    `worker_settings` override Dask's configuration on the workers. `variables` are defaults for
    their environment. If `encrypted`, peers need a TLS key that only this cluster holds.
    """
    security = Security.temporary() if encrypted else Security()
    listener = {
        "host": "127.0.0.1",
        "protocol": "tls" if encrypted else "tcp",
        "security": security,
    }
    worker = {
        "cls": _WorkerSupervisor,
        "options": {
            **listener,
            "environment": _build_environment(variables),
            "config": _build_config(worker_settings),
            "nthreads": 1,
            "memory_limit": memory_limit,
            "silence_logs": logging.CRITICAL,  # The client reports failures.
        },
    }
    return _SupervisedCluster(
        scheduler={"cls": _LocalScheduler, "options": {**listener, "port": 0, "dashboard": False}},
        workers=dict.fromkeys(range(worker_count), worker),
        worker=worker,
        security=security,
    )


def _build_environment(variables: dict[str, Any]) -> dict[str, str]:
    """Return the variables that a `Nanny` would set, and this process's import path."""
    nanny = dask.config.get("distributed.nanny")
    defaults = {"PYTHONHASHSEED": 6640} | nanny["pre-spawn-environ"] | variables | nanny["environ"]
    return (
        {name: str(value) for name, value in defaults.items() if value is not None}
        | dict(os.environ)
        | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    )


def _build_config(worker_settings: dict[str, Any]) -> dict[str, Any]:
    config: dict[str, Any] = dask.config.merge(dask.config.config)  # A copy of every nested dict.
    config.pop("scheduler", None)  # It can name a client of this process.
    dask.config.set({"distributed.worker.profile.enabled": False} | worker_settings, config=config)
    return config
