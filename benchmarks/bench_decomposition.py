"""PCA, factor analysis and the table command, against their peers."""

import sys
import tempfile
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn import decomposition, preprocessing

from benchmarks.harness import COMMAND, compare, report, run, timed, workloads
from daskcluster import FactorAnalysis, IncrementalPCA
from daskcluster.engine.scheduler import local_cluster

COMPONENTS = 16


def _variance_error(pca, data):
    exact = np.linalg.eigvalsh(np.cov(data.T))[::-1][: pca.n_components_]
    return f"variances within {np.abs(pca.explained_variance_ / exact - 1).max():.0e} of exact"


def incremental_pca(rows=500_000, columns=256):
    data = workloads().dense(rows, columns, 32)
    what = f"IncrementalPCA, {rows:,} × {columns}"
    ours, pca = timed(lambda: IncrementalPCA(COMPONENTS).fit(data), 3)
    peer, _ = timed(lambda: decomposition.IncrementalPCA(COMPONENTS).fit(data))
    compare(what, ours, "scikit-learn", peer, "10x", _variance_error(pca, data))
    peer, _ = timed(lambda: decomposition.PCA(COMPONENTS).fit(data), 3)
    compare(what, ours, "scikit-learn's in-memory PCA", peer)
    tracemalloc.start()
    IncrementalPCA(COMPONENTS).fit(data)
    share = tracemalloc.get_traced_memory()[1] / data.nbytes
    tracemalloc.stop()
    report(f"{what}: memory beyond the input", f"{share:.1%} of it", "50% at most")
    data += 1e5
    pca = IncrementalPCA(COMPONENTS).fit(data)
    report(f"{what}, offset by 1e5", _variance_error(pca, data), "1e-4")


def pca_on_a_cluster(rows=500_000, columns=256):
    import dask.array as da
    import dask_ml.decomposition
    from distributed import Client, wait

    data = workloads().dense(rows, columns, 32)
    with local_cluster(2) as cluster, Client(cluster), warnings.catch_warnings(action="ignore"):
        held = da.from_array(data, (rows // 8, -1), name=False).persist()
        wait(held)
        ours, pca = timed(lambda: IncrementalPCA(COMPONENTS).fit(held), 3)
        # One batch to a block is far faster than its default of five rows for each column.
        theirs = dask_ml.decomposition.IncrementalPCA(COMPONENTS, batch_size=rows // 8)
        peer, _ = timed(lambda: theirs.fit(held))
    what = f"IncrementalPCA, {rows:,} × {columns} on 2 workers"
    compare(what, ours, "dask-ml", peer, "10x", _variance_error(pca, data))


def pca_in_batches(rows=100_000, columns=256):
    batches = np.array_split(workloads().dense(rows, columns, 32), rows // 2000)

    def fed(pca):
        for batch in batches:
            pca.partial_fit(batch)
        return pca.components_

    ours, _ = timed(lambda: fed(IncrementalPCA(COMPONENTS)), 2)
    peer, _ = timed(lambda: fed(decomposition.IncrementalPCA(COMPONENTS)))
    compare(f"partial_fit, {len(batches)} batches × {columns} columns", ours, "scikit-learn", peer)


def pca_of_other_shapes(shapes=((150, 4), (300, 3000), (4_000_000, 3), (8_000, 1536))):
    for rows, columns in shapes:
        data, count = workloads().dense(rows, columns, 8), min(COMPONENTS, columns - 1)
        ours, _ = timed(lambda d=data, n=count: IncrementalPCA(n).fit(d), 2)
        theirs = decomposition.IncrementalPCA(count, batch_size=max(5 * columns, 50_000))
        peer, _ = timed(lambda d=data, pca=theirs: pca.fit(d))
        compare(f"IncrementalPCA, {rows:,} × {columns}", ours, "scikit-learn", peer, "2x")


def factor_analysis(shapes=((1000, 34), (100_000, 64), (3000, 1000))):
    for rows, columns in shapes:
        data = workloads().dense(rows, columns, 8)
        ours, model = timed(lambda d=data: FactorAnalysis(8).fit(d), 2)
        peer, theirs = timed(lambda d=data: decomposition.FactorAnalysis(8).fit(d))
        note = f"log-likelihood {model.score(data):.4f} against {theirs.score(data):.4f}"
        compare(f"FactorAnalysis, {rows:,} × {columns}", ours, "scikit-learn", peer, "2x", note)


# What a user would write: read, scale, cluster, profile, and write the labels.
SCRIPT = """
import sys, numpy as np, pyarrow as pa, pyarrow.parquet as pq
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler
source, out, k, components = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
table = pq.read_table(source)
if "embedding" in table.column_names:
    X = table["embedding"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)
else:
    X = StandardScaler().fit_transform(table.drop(["id"]).to_pandas())
if components:
    X = PCA(components).fit_transform(X)
labels = KMeans(k, random_state=0).fit_predict(X)
table = table.append_column("cluster", pa.array(labels))
if "embedding" not in table.column_names:
    table.group_by("cluster").aggregate([(name, "mean") for name in table.column_names[1:-1]])
pq.write_table(table, out)
"""


def _write_table(path, data, as_vectors):
    if as_vectors:
        columns = {"embedding": pa.FixedSizeListArray.from_arrays(data.ravel(), data.shape[1])}
    else:
        columns = {f"x{index}": column.astype(np.float64) for index, column in enumerate(data.T)}
    pq.write_table(pa.table({"id": np.arange(len(data)), **columns}), path, row_group_size=2**16)


def _inertia(features, labelled):
    labels = pq.read_table(labelled, columns=["cluster"])["cluster"].to_numpy()
    groups = (features[labels == label].astype(np.float64) for label in np.unique(labels))
    return sum(group.var(axis=0).sum() * len(group) for group in groups)


def table_command(
    jobs=((1000, 50, 4, 0), (500_000, 32, 64, 0), (100_000, 384, 64, 0), (150_000, 384, 64, 32)),
):
    for rows, columns, k, components in jobs:
        data, as_vectors = workloads().dense(rows, columns, k), columns > 100
        with tempfile.TemporaryDirectory() as folder:
            source, out, peer_out = (Path(folder, n) for n in ("in.parquet", "out", "peer.parquet"))
            _write_table(source, data, as_vectors)
            command = [*COMMAND, "table", source, "-o", out, "-k", k, "--quiet", "--overwrite"]
            command += ["--pca", components] * bool(components)
            ours = min(run(command).seconds for _ in range(2))  # The first may compile kernels.
            peer = run([sys.executable, "-c", SCRIPT, source, peer_out, k, components]).seconds
            features = data if as_vectors else preprocessing.scale(data.astype(np.float64))
            if components:
                features = decomposition.PCA(components).fit_transform(features)
            gap = _inertia(features, out / "labels") / _inertia(features, peer_out) - 1
        what = f"daskcluster table, {rows:,} × {columns}, k={k}"
        what += f", --pca {components}" * bool(components)
        compare(what, ours, "a scikit-learn script", peer, "2x", f"inertia {gap:+.2%}")


BENCHMARKS = [
    incremental_pca,
    pca_on_a_cluster,
    pca_in_batches,
    pca_of_other_shapes,
    factor_analysis,
    table_command,
]
