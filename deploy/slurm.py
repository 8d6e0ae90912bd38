"""Runs a daskcluster command on workers that SLURM starts, and exits with its status.

python deploy/slurm.py --interface ib0 --jobs 4 -- run jobs/nightly-corpus.toml
"""

import argparse
import sys
import tempfile
from pathlib import Path

import dask
from dask_jobqueue import SLURMCluster
from distributed import Client

from daskcluster.cli import main
from daskcluster.engine import tls
from daskcluster.engine.scheduler import ALLOCATOR


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--interface", required=True, help="the network that all nodes share")
    parser.add_argument("--jobs", type=int, default=4, help="SLURM jobs to submit")
    parser.add_argument("--cores", type=int, default=8, help="of each job")
    parser.add_argument("--memory", default="32GiB", help="of each job")
    parser.add_argument("--walltime", default="04:00:00")
    parser.add_argument("--queue")
    parser.add_argument("--account")
    parser.add_argument("--scratch", help="a folder on each node's own disk, to spill to")
    parser.add_argument("--wait", default="2h", help="how long the queue may give no worker")
    parser.add_argument("command", nargs="+", help="what would follow `daskcluster`")
    return parser.parse_args()


def slurm_cluster(options, key_folder):
    return SLURMCluster(
        n_workers=0,
        cores=options.cores,
        memory=options.memory,
        walltime=options.walltime,
        queue=options.queue,
        account=options.account,
        interface=options.interface,
        local_directory=options.scratch,
        job_script_prologue=[f"export {name}={value}" for name, value in ALLOCATOR.items()],
        # Other users share the network: mutual TLS, with keys that last for this run alone.
        security=True,
        shared_temp_directory=key_folder,
        scheduler_options={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        worker_extra_args=[
            *("--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
            *("--preload", tls.__name__, "--preload-nanny", tls.__name__),
        ],
    )


if __name__ == "__main__":
    options = parse_options()
    tls.dask_setup()
    dask.config.set({"daskcluster.worker-timeout": options.wait})
    # Other users of this node can reach the HTTP port, whose routes show logs and tasks.
    dask.config.set({"distributed.scheduler.http.routes": []})
    with (
        tempfile.TemporaryDirectory(prefix=".keys-", dir=Path.cwd()) as key_folder,
        slurm_cluster(options, key_folder) as cluster,
        Client(cluster),
    ):
        cluster.scale(jobs=options.jobs)
        sys.argv = ["daskcluster", *options.command, "--scheduler", "auto"]  # The open client.
        main()
