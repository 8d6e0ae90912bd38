"""Data larger than memory, more workers, many blocks and killed workers."""

import json
import os
import sys
from contextlib import contextmanager, suppress
from functools import cache

import pyarrow.parquet as pq
from distributed import Client

from benchmarks.cost_model import cost_model
from benchmarks.harness import COMMAND, SCRATCH, corpus, report, run, timed
from benchmarks.scale_data import rare_words, vectors
from daskcluster import cluster_table, cluster_text
from daskcluster.engine.scheduler import local_cluster
from tests.scale.meters import after_tasks, killing, metered

OUT = SCRATCH / "scale"
SMALL_WORKERS = ["--scheduler", "local", "--workers", 2, "--memory-limit", "1GB"]
CLIENTS = [sys.executable, "-m", "benchmarks.scale_clients"]


@cache
def on_small_workers(*words):
    """Return the run and its summary."""
    done = run([*COMMAND, *words, *SMALL_WORKERS, "-o", OUT, "--overwrite", "--json", "--quiet"])
    return done, json.loads(done.stdout)


def described(done):
    restarts = done.processes - 4  # The client, two workers, and Python's resource tracker.
    client = f"client and scheduler {done.own_peak_bytes / 1e6:.0f} MB"
    return f"{done.seconds:.0f} s; {restarts} workers killed; {client}"


def large_corpus(rows=4_000_000):
    on_small_workers.__wrapped__("text", corpus(), "-k", 20)  # Warms the kernels' cache.
    runs = [on_small_workers("text", folder, "-k", 20) for folder in (corpus(), corpus(rows))]
    small, large = ((done.seconds - own["seconds"]["start"]) / own["rows"] for done, own in runs)
    report(
        f"{rows:,} documents on 2 workers of 1 GB",
        f"{described(runs[1][0])}; {large / small:.2f} times the time per row of 400,000",
        "none killed, 600 MB, 1.3 times",
    )


def many_terms(millions=30):
    done, summary = on_small_workers("text", rare_words(millions), "-k", 2, "--min-df", 2)
    figure = f"{described(done)}; kept {summary['features']['terms']:,} terms"
    report(f"{millions} million distinct terms on 2 workers of 1 GB", figure, "keeps 10,000")


def vector_job(gigabytes, *flags):
    return on_small_workers("table", vectors(gigabytes), "-k", 64, "--keep", "id", *flags)


def large_vectors(gigabytes=8):
    for flags in ((), ("--pca", 32)):
        done, summary = vector_job(gigabytes, *flags)
        what = f"{gigabytes} GB of vectors on 2 workers of 1 GB {' '.join(map(str, flags))}"
        report(what, f"{described(done)}; {summary['passes']} passes", "finishes")


def large_array(gigabytes=8):
    done = run([*CLIENTS, "estimators", vectors(gigabytes), 2, 10**9])
    figure = f"{done.stdout.strip()}; client and scheduler {done.own_peak_bytes / 1e6:.0f} MB"
    report(f"Estimators on a Dask array of {gigabytes} GB, on the same workers", figure, "finish")


def dask_ml(gigabytes=8):
    """Not run by default: the peer is given five times our time, twice."""
    for flags in ((), ("--pca", 32)):
        ours = vector_job(gigabytes, *flags)[0].seconds
        words = [*CLIENTS, "dask_ml", vectors(gigabytes), round(5 * ours), *flags[1:]]
        figure = f"{run(words).stdout.strip()}; ours took {ours:.0f} s"
        report(f"dask-ml on the same {' '.join(map(str, flags))}", figure, "5x, or it fails")


@contextmanager
def on_cores(count):
    """Confine this process's threads, and those that it starts, as on a smaller machine."""
    cores = sorted(os.sched_getaffinity(0))

    def confine(allowed):
        for thread in os.listdir("/proc/self/task"):
            with suppress(ProcessLookupError):  # It has just ended.
                os.sched_setaffinity(int(thread), allowed)

    confine(cores[:count])
    try:
        yield
    finally:
        confine(cores)


def two_workers():
    """Each worker comes with a core. The client and the scheduler share those cores."""
    jobs = {
        "the corpus": lambda: cluster_text(corpus(), OUT, 20, overwrite=True),
        "1 GB of vectors": lambda: cluster_table(vectors(1), OUT, 64, overwrite=True),
    }
    seconds = {}
    for workers in (1, 2):
        with on_cores(workers), local_cluster(workers) as cluster, Client(cluster):
            seconds |= {(name, workers): timed(job, repeat=2)[0] for name, job in jobs.items()}
    for name in jobs:
        one, two = seconds[name, 1], seconds[name, 2]
        figure = f"{one / two:.2f}x ({two:.3g} s against {one:.3g} s)"
        report(f"2 workers on 2 cores against 1 on 1, on {name}", figure, "1.8x")


def many_blocks(counts=(1_000, 10_000)):
    """The client is a process of its own, in which Dask's warning of a large graph is an error."""
    with local_cluster(2, encrypted=False) as cluster:
        run([*CLIENTS, "blocks", cluster.scheduler_address, 16])
        for count in counts:
            done = run([*CLIENTS, "blocks", cluster.scheduler_address, count])
            figure = (
                f"no warning; {1e3 * float(done.stdout) / count:.1f} ms per block; "
                f"client {done.own_peak_bytes / 1e6:.0f} MB"
            )
            report(f"`KMeans` on {count:,} blocks", figure, f"as at {counts[0]:,}")


def killed_workers(kills=20, rows=400_000):
    def job():
        cluster_text(corpus(rows), OUT, 20, overwrite=True)

    def labels():
        return pq.read_table(OUT / "labels", columns=["id", "cluster", "distance"])

    with local_cluster(2) as cluster, Client(cluster) as client:
        job()
        with metered(client) as calm:
            job()
        expected, same, slowest = labels(), 0, 0
        for kill in range(kills):
            moment = 1 + (calm["tasks"] - 6) * kill // (kills - 1)
            with after_tasks(cluster, moment, killing(cluster)):
                slowest = max(slowest, timed(job)[0])
            same += labels().equals(expected)
            client.wait_for_workers(2)
            client.run(exec, "import daskcluster.pipeline.flow, daskcluster.pipeline.text.kind")
    times = f"at worst {slowest / calm['wall_seconds']:.2f} times the time"
    report(f"A worker killed at {kills} moments", f"{same} identical; {times}", "all, 2 times")


BENCHMARKS = [
    large_corpus,
    many_terms,
    large_vectors,
    large_array,
    two_workers,
    many_blocks,
    killed_workers,
    cost_model,
]
