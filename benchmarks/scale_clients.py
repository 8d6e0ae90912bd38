"""Clients whose memory is measured apart: python -m benchmarks.scale_clients NAME ARGUMENT..."""

import signal
import sys
import time
import warnings
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pyarrow.parquet as pq
from distributed import Client, KilledWorker

import daskcluster
from daskcluster.engine.scheduler import local_cluster


def blocks(address, count):
    """Print the seconds of one K-Means pass and the labelling, on `count` small blocks."""
    warnings.filterwarnings("error", "Sending large graph")
    model = daskcluster.KMeans(3, init=np.array([[-1.0], [0], [1]]), max_iter=1)
    with Client(address):
        rows = da.arange(int(count) * 100, chunks=100, dtype=float).map_blocks(np.sin)[:, None]
        start = time.perf_counter()
        model.fit(rows)
        print(time.perf_counter() - start)


def _row_group(path, number):
    column = pq.ParquetFile(path).read_row_group(number, ["vector"])["vector"].combine_chunks()
    return column.flatten().to_numpy().reshape(len(column), -1)


def _as_array(folder):
    parts = []
    for path in sorted(Path(folder).iterdir()):
        file = pq.ParquetFile(path)
        width = file.schema_arrow.field("vector").type.list_size
        for number in range(file.num_row_groups):
            shape = file.metadata.row_group(number).num_rows, width
            parts.append(da.from_delayed(dask.delayed(_row_group)(path, number), shape, np.float32))
    return da.concatenate(parts)


def estimators(folder, workers, limit):
    """Print each estimator's seconds on a Dask array of the vectors, and the workers killed."""
    with local_cluster(int(workers), int(limit)) as cluster, Client(cluster) as client:
        rows, first = _as_array(folder), set(client.nthreads())
        for estimator in (
            daskcluster.StandardScaler(),
            daskcluster.IncrementalPCA(8),
            daskcluster.TruncatedSVD(8, random_state=0),
            daskcluster.FactorAnalysis(8),
            daskcluster.AgglomerativeClustering(8, random_state=0),
            daskcluster.KMeans(8, random_state=0),
        ):
            start = time.perf_counter()
            estimator.fit(rows)
            print(f"{type(estimator).__name__} {time.perf_counter() - start:.0f} s", end="; ")
        print(f"{len(first - set(client.nthreads()))} workers killed")


def dask_ml(folder, seconds, components=None):
    """Print how dask-ml fares on 2 workers of 1 GB. It writes no labels."""
    from dask_ml.cluster import KMeans
    from dask_ml.decomposition import PCA

    with local_cluster(2, 10**9) as cluster, Client(cluster):
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.alarm(int(seconds))
        start, rows = time.perf_counter(), _as_array(folder)
        try:
            if components:
                pca = PCA(int(components), svd_solver="randomized", random_state=0)
                rows = pca.fit_transform(rows).persist()
            KMeans(64, random_state=0).fit(rows)
            outcome = "finished in"
        except KeyboardInterrupt:
            outcome = "was stopped unfinished after"
        except KilledWorker:
            outcome = "failed, its workers killed, after"
        signal.alarm(0)
        print(f"{outcome} {time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    {"blocks": blocks, "estimators": estimators, "dask_ml": dask_ml}[sys.argv[1]](*sys.argv[2:])
