"""Starts the programs of a deployment as processes, and stops them."""

import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow.parquet as pq
from distributed import LocalCluster, Worker

from jobs.demo import messages

ROOT = Path(__file__).parents[2]
PATH = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
PATIENCE = 300  # Seconds: far above what anything takes, even if it has to compile kernels.
QUIET = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Processes:
    """Each has a log in `folder`, and none inherits settings of Dask or of storage."""

    def __init__(self, folder):
        self.folder, self.started = folder, []

    def start(self, words, env=None):
        own = ("AWS_", "DASK_", "PYTHONDONTWRITEBYTECODE")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(own)}
        fixed = {"PATH": PATH, "AWS_EC2_METADATA_DISABLED": "true"}
        fixed["DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT"] = f"{PATIENCE}s"
        log = self.folder / f"process-{len(self.started)}.log"
        with open(log, "wb") as file:
            process = subprocess.Popen(
                list(map(str, words)),
                env=inherited | fixed | (env or {}),
                cwd=self.folder,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        process.log = log
        self.started.append(process)
        return process

    def run(self, words, env=None):
        """Return the exit status and all that was printed."""
        process = self.start(words, env)
        return process.wait(PATIENCE), process.log.read_text()

    def logs(self):
        return "".join(process.log.read_text() for process in self.started)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.started:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, 9)
            process.wait()


def small_cluster(workers):
    """Workers in this process, which start at once."""
    loopback = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    return LocalCluster(
        n_workers=workers, threads_per_worker=1, worker_class=Worker, memory_limit=0, **loopback
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)


def listeners(pid):
    """Return the addresses on which a process and its descendants listen."""
    found = set()
    with suppress(psutil.NoSuchProcess):
        for process in (parent := psutil.Process(pid), *parent.children(recursive=True)):
            with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
                sockets = process.net_connections("inet")
                found |= {own.laddr for own in sockets if own.status == psutil.CONN_LISTEN}
    return found


def corpus_in(data):
    """Write what jobs/nightly-corpus.toml reads, and return `data`."""
    (data / "documents").mkdir(parents=True)
    pq.write_table(messages(), data / "documents/day-1.parquet")
    return data


def started_job(processes, inbox, *flags):
    """Return a command that is in the middle of its passes."""
    words = ["text", inbox, "-k", 6, "-o", "out", "--block-size", "1kB", "--log-format", "json"]
    job = processes.start(["daskcluster", *words, *flags])
    wait_until(lambda: "features: started" in job.log.read_text() or job.poll() is not None)
    return job
