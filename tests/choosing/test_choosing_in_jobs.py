import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import fcluster
from sklearn.metrics import adjusted_rand_score

from daskcluster import cluster_table, cluster_text, load_model
from daskcluster.errors import InputError
from daskcluster.pipeline.api import assign
from tests.choosing.samples import groups, with_words_shuffled, write_table

LINKAGES = ["single", "complete", "average", "weighted", "centroid", "median", "ward"]


@pytest.fixture
def table(tmp_path):
    X, truth = groups(5, rows=600, gap=14)
    return write_table(tmp_path / "table.parquet", X, truth=truth)


def test_the_terminal_shows_the_table_the_choice_and_the_verdict(command, inbox, tmp_path):
    status, out, _ = command("text", inbox, "-k", "2..9", "-o", tmp_path / "out", "--no-report")
    assert status == 0
    for words in ["900 rows in 6 clusters", "stability", "chosen", "Runners-up", "Clear structure"]:
        assert words in out


def test_a_chosen_k_gives_the_result_of_that_k_on_any_scheduler(inbox, tmp_path, cluster):
    chosen = cluster_text(inbox, tmp_path / "a", "auto", report=False)
    spread = cluster_text(inbox, tmp_path / "b", "auto", scheduler=cluster.scheduler_address)
    given = cluster_text(inbox, tmp_path / "c", 6, report=False)
    assert chosen.labels() == spread.labels() == given.labels()
    assert chosen.summary["choice_of_k"] == spread.summary["choice_of_k"]
    assert chosen.summary["verdict"] == spread.summary["verdict"] == given.summary["verdict"]


@pytest.mark.parametrize("features", ["lsa", "similarity"])
def test_auto_in_reduced_spaces(inbox, tmp_path, features):
    summary = cluster_text(inbox, tmp_path / "out", "auto", features=features, report=False).summary
    assert (summary["k"], summary["verdict"]["level"]) == (6, "clear")


@pytest.mark.parametrize("method", LINKAGES)
def test_each_linkage_chooses_cuts_and_assigns(table, tmp_path, method):
    settings = {"method": method, "truth": "truth", "report": False}
    chosen = cluster_table(table, tmp_path / "a", "2..12", **settings)
    summary = chosen.summary
    assert (summary["k"], summary["ari"], summary["verdict"]["level"]) == (5, 1, "clear")
    cut = cluster_table(table, tmp_path / "b", cut_distance=summary["hierarchy"]["cut"], **settings)
    assigned = assign(table, tmp_path / "c", chosen.path, report=False)
    assert chosen.labels(["cluster"]) == cut.labels(["cluster"]) == assigned.labels(["cluster"])


@pytest.mark.parametrize("rows", [500, 31_000], ids=["exact", "micro-clusters"])
def test_another_cut_needs_no_refit(tmp_path, rows):
    X, _ = groups(5, columns=2, rows=rows)
    X[7] = np.nan
    source = write_table(tmp_path / "table.parquet", X)
    cluster_table(source, tmp_path / "a", 3, method="ward", report=False)
    refitted = cluster_table(source, tmp_path / "b", 8, method="ward", report=False)
    model = load_model(tmp_path / "a")
    leaves = model.predict_leaves(pd.read_parquet(source))
    recut = np.append(fcluster(model.linkage, 8, "maxclust"), -1)[leaves]
    assert np.flatnonzero(leaves < 0).tolist() == [7]
    assert adjusted_rand_score(recut, refitted.labels()["cluster"]) == 1


def test_kmeans_has_no_leaves(table, tmp_path):
    model = cluster_table(table, tmp_path / "out", 5, report=False).model
    with pytest.raises(InputError, match="--method ward"):
        model.predict_leaves(pd.read_parquet(table))


def test_auto_asks_for_no_more_clusters_than_the_rows_that_are_fitted(table, tmp_path):
    summary = cluster_table(table, tmp_path / "out", "auto", fit_sample=4, report=False).summary
    assert 2 <= summary["choice_of_k"]["k"] <= 4


@pytest.mark.parametrize(
    ("name", "k"), [("s1", 15), ("s3", 15), ("a1", 20), ("a3", 50), ("unbalance", 8)]
)
def test_auto_on_public_points(shared_data, tmp_path, name, k):
    source = shared_data / f"points/{name}.parquet"
    summary = cluster_table(source, tmp_path / "out", "auto", truth="label", report=False).summary
    assert summary["k"] == k
    assert summary["verdict"]["level"] == "clear"


@pytest.mark.parametrize(("name", "least", "most"), [("bbc", 4, 6), ("stackoverflow", 14, 26)])
def test_auto_on_public_text(shared_data, tmp_path, name, least, most):
    source = shared_data / f"text/{name}.parquet"
    summary = cluster_text(source, tmp_path / "out", "auto", column="text", report=False).summary
    assert least <= summary["k"] <= most


def test_bbc_is_clear_until_its_words_are_shuffled(shared_data, tmp_path):
    source, shuffled = shared_data / "text/bbc.parquet", tmp_path / "shuffled.parquet"
    pd.DataFrame({"text": with_words_shuffled(pd.read_parquet(source).text)}).to_parquet(shuffled)
    results = [
        cluster_text(one, tmp_path / one.stem, 5, report=False) for one in (source, shuffled)
    ]
    assert [result.summary["verdict"]["level"] for result in results] == ["clear", "none"]
