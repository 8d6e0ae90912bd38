"""Jobs and estimators on a worker that holds only a small part of their data."""

import dask
import dask.array as da
import dask.bag as db
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from distributed import Client, futures_of

import daskcluster
from daskcluster.engine.blocks import Blocks
from daskcluster.engine.scheduler import local_cluster, open_scheduler
from jobs.demo import messages
from tests.scale.meters import metered

HELD_BYTES = 200_000


@pytest.fixture(scope="module")
def small_cluster():
    share = {"distributed.worker.memory.target": HELD_BYTES / 2e9}
    with dask.config.set(share), local_cluster(1, 2 * 10**9) as cluster:
        yield cluster


def spilled(cluster, function):
    with Client(cluster) as client, metered(client) as spent:
        result = function()
    assert spent["unspilled_bytes"] > 2 * HELD_BYTES
    return result


def points():
    rng = np.random.default_rng(0)
    return rng.normal(size=(12_000, 12)) + 4 * rng.normal(size=(5, 12)).repeat(2400, axis=0)


@pytest.mark.parametrize(
    ("command", "settings"),
    [("text", {}), ("table", {}), ("table", {"pca": 8, "method": "ward"})],
)
def test_commands_give_the_labels_of_threads(small_cluster, tmp_path, command, settings):
    numbers = pa.table(list(points().T), names=list("abcdefghijkl"))
    source = tmp_path / "in.parquet"
    pq.write_table(messages(12_000) if command == "text" else numbers, source)

    def labels(out, **where):
        common = {"block_size": "300kB", "report": False, **where}
        fit = getattr(daskcluster, f"cluster_{command}")
        fit(source, tmp_path / out, 5, **settings, **common)
        daskcluster.assign(source, tmp_path / f"{out}-again", tmp_path / out, **common)
        return [pq.read_table(tmp_path / name / "labels") for name in (out, f"{out}-again")]

    assert spilled(small_cluster, lambda: labels("spilled")) == labels("held", scheduler="threads")


def test_blocks_that_outgrow_local_workers_are_written_to_disk_once():
    with open_scheduler("local", 1, 10**9, 10**10) as client, metered(client) as spent:
        pairs = Blocks.of(range(1, 4), client).map(lambda at: (np.full(2**22, at), at))
        held, _ = pairs.hold_and_reduce(sum)
        assert [held.map(np.max).gather() for _ in range(2)] == [[1, 2, 3]] * 2
    blocks = [round(spent[name] / 2**25) for name in ("spilled_bytes", "unspilled_bytes")]
    assert blocks == [3, 6]


@pytest.mark.parametrize(
    ("name", "fitted"),
    [
        ("KMeans", "cluster_centers_"),
        ("IncrementalPCA", "components_"),
        ("TruncatedSVD", "components_"),
        ("FactorAnalysis", "components_"),
        ("StandardScaler", "var_"),
        ("AgglomerativeClustering", "distances_"),
    ],
)
def test_estimators_give_the_fit_of_threads(small_cluster, name, fitted):
    def fit():
        estimator = getattr(daskcluster, name)()
        wanted = {"n_clusters": 3, "n_components": 3, "random_state": 0, "max_leaves": 200}
        estimator.set_params(**{key: wanted[key] for key in wanted.keys() & estimator.get_params()})
        array = da.from_array(points(), (3000, -1)).map_blocks(np.copy).persist()
        for future in futures_of(array):  # Or a single pass would take blocks before they spill.
            future.exception()
        return getattr(estimator.fit(array), fitted)

    np.testing.assert_array_equal(spilled(small_cluster, fit), fit())


def test_a_vectorizer_gives_the_rows_of_threads(small_cluster):
    texts = db.from_sequence(messages(12_000)["text"].to_pylist(), npartitions=4)

    def rows():
        return daskcluster.TfidfVectorizer().fit_transform(texts).compute()

    assert (spilled(small_cluster, rows) != rows()).nnz == 0
