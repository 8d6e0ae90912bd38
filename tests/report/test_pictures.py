"""The data behind the pictures, against independent calculations."""

import copy
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_samples
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale

from daskcluster import cluster_table, cluster_text
from daskcluster.report.geometry import Scene
from daskcluster.report.layout import neighbour_map
from daskcluster.report.page.render import render_report
from tests.report.samples import blobs


def measures(table):
    return table.to_pandas().filter(like="measure_").to_numpy()


def places(part):
    return np.column_stack([part["x"], part["y"]])


def test_two_features_are_drawn_in_their_own_units(results):
    result, rows = results("plane"), measures(blobs(2))
    drawn, labels = result.pictures()["map"], result.labels()["cluster"].to_numpy()
    np.testing.assert_allclose(places(drawn["points"]), rows[drawn["points"]["row"]], atol=0.1)
    assert drawn["points"]["cluster"] == labels[drawn["points"]["row"]].tolist()
    means = [rows[labels == cluster].mean(axis=0) for cluster in range(4)]
    np.testing.assert_allclose(places(drawn["centres"]), means, atol=0.1)


def test_regions_are_what_the_model_would_predict(results):
    drawn = results("plane").pictures()["map"]
    regions = drawn["regions"]
    cells = np.repeat(regions["cluster"], regions["length"])
    edges = (
        np.linspace(*span, n + 1) for span, n in zip(drawn["extent"], regions["cells"], strict=True)
    )
    middles = np.meshgrid(*((edge[1:] + edge[:-1]) / 2 for edge in edges))
    predicted = results("plane").model.predict(np.dstack(middles).reshape(-1, 2))
    assert 0 < np.mean(cells == -1) < 0.02
    assert np.mean((cells == predicted)[cells >= 0]) > 0.9999


def test_a_projection_is_the_principal_components_of_all_columns(results):
    drawn, rows = results("reduced").pictures()["map"], scale(measures(blobs(6)))
    pca = PCA(2).fit(rows)
    expected = pca.transform(rows)[drawn["points"]["row"]]
    np.testing.assert_allclose(abs(places(drawn["points"])), abs(expected), atol=0.01)
    assert f"{pca.explained_variance_ratio_[0]:.1%}" in drawn["axes"][0]


def test_neighbours_borderline_rows_and_silhouettes(results):
    result, rows = results("plane"), scale(measures(blobs(2)))
    pictures, labels = result.pictures(), result.labels()["cluster"].to_numpy()
    centres, sampled = result.model.cluster_centers_, pictures["map"]["points"]["row"]
    assert pictures["nearest"] == cdist(centres, centres).argsort()[:, 1:].tolist()
    distances, silhouettes = cdist(rows, centres), silhouette_samples(rows, labels)
    margins = np.diff(np.sort(distances)[:, :2]).ravel()
    for cluster, [(point, rival), *_] in enumerate(pictures["borderline"]):
        assert margins[sampled[point]] == margins[labels == cluster].min()
        assert rival == distances[sampled[point]].argsort()[1]
        band = pictures["silhouettes"]["quantiles"][cluster]
        assert np.median(band) == pytest.approx(np.median(silhouettes[labels == cluster]), abs=0.01)


def test_borderline_rows_are_neither_copies_nor_typical(tmp_path):
    blobs(2, rows=24).to_pandas().iloc[[*range(24)] * 3].to_parquet(tmp_path / "in.parquet")
    result = cluster_table(tmp_path / "in.parquet", tmp_path / "out", 4)
    pictures = result.pictures()
    assert any(pictures["borderline"])
    for cluster, found in zip(result.clusters, pictures["borderline"], strict=True):
        texts = [pictures["map"]["points"]["text"][point] for point, _ in found]
        texts += [one["text"] for one in cluster["typical"]]
        assert len(set(texts)) == len(texts)


def test_the_dendrogram_is_the_top_of_the_tree_with_k_branches_under_the_cut(results):
    tree, linkage = results("tree").pictures()["dendrogram"], results("tree").model.linkage
    heights = np.array(tree["y"])[:, 1]
    np.testing.assert_allclose(np.sort(heights), linkage[-len(heights) :, 2], atol=0.01)
    assert (heights > tree["cut"]).tolist() == [cluster == -1 for cluster in tree["link_clusters"]]
    assert sum(heights > tree["cut"]) + 1 == len(set(tree["leaf_clusters"])) == 4


def test_the_sample_is_bounded_and_holds_a_tiny_cluster(tmp_path):
    frame = blobs(2, rows=60_000).to_pandas()
    frame.loc[:4, "measure_0"] += 1e6
    frame.to_parquet(tmp_path / "in.parquet")
    result = cluster_table(tmp_path / "in.parquet", tmp_path / "out", 5, scale="none")
    counts = np.bincount(result.pictures()["map"]["points"]["cluster"])
    assert counts[-1] == result.clusters[-1]["size"] == 5
    assert counts.sum() < 3500


def test_newsgroups_are_apart_on_the_map(shared_data, tmp_path):
    source = shared_data / "text/newsgroups.parquet"
    drawn = cluster_text(source, tmp_path / "out", 20, keep=["id"]).pictures()["map"]
    groups = pq.read_table(source, columns=["label"])["label"].take(drawn["points"]["row"])
    found = cross_val_score(KNeighborsClassifier(15), places(drawn["points"]), groups.to_pylist())
    assert found.mean() > 0.6  # By chance, 0.05.
    assert len(set(zip(drawn["colours"], drawn["shapes"], strict=True))) == 20


def test_the_neighbour_map_follows_the_rows_and_not_their_labels():
    rows, groups, centres = make_blobs(600, 30, centers=8, return_centers=True, random_state=0)
    shuffled = np.random.default_rng(0).permutation(groups)
    true, false = (
        neighbour_map(Scene(rows, labels, centres, np.bincount(labels), "euclidean", None))
        for labels in (groups, shuffled)
    )
    assert np.array_equal(true.rows, false.rows)
    assert np.array_equal(cdist(true.rows[:, :2], true.centres[:, :2]).argmin(axis=1), groups)


def test_the_page_stays_under_8_mb_with_the_most_clusters_and_the_dearest_text(results):
    summary, pictures = copy.deepcopy(results("text").summary), results("text").pictures()
    text, k = "<\u202e" * 20, 2000
    cluster = summary["clusters"][0] | {
        "name": text,
        "terms": [f"{at}{text}" for at in range(12)],
        "term_scores": [1 / 3] * 12,
        "typical": [{"row": 10**9, "text": text * 6}] * 3,
        "described": {f"{at}{text}": {"terms": [text]} for at in range(20)},
    }
    summary |= {"k": k, "clusters": [cluster | {"id": at} for at in range(k)]}
    points = {key: values[:1] * 9000 for key, values in pictures["map"]["points"].items()}
    pictures |= {"ids": range(k), "map": pictures["map"] | {"points": points}}
    page = render_report(summary, pictures)
    assert len(page) < 8_000_000
    data = json.loads(re.search(rb'type="application/json">(.*?)</script>', page)[1])
    assert len(data["clusters"]) == k
    assert data["map"]["caption"] == pictures["map"]["caption"]


@pytest.mark.parametrize("name", ["text", "reduced", "hostile table", "unplaced", "images"])
def test_the_table_of_clusters_equals_the_summary(results, name):
    table = pq.read_table(Path(results(name).path, "clusters.parquet"))
    assert table.to_pylist() == results(name).clusters


def test_a_cluster_may_take_megabytes_to_describe(tmp_path):
    frame = blobs(2, rows=40).to_pandas().filter(like="measure_").add_suffix("x" * 300_000)
    frame.to_parquet(tmp_path / "in.parquet")
    result = cluster_table(tmp_path / "in.parquet", tmp_path / "out", 4)
    assert pq.read_table(tmp_path / "out/clusters.parquet").to_pylist() == result.clusters
    assert (tmp_path / "out/report.html").stat().st_size < 200_000


def test_a_job_with_its_report_imports_no_heavy_library(inbox, tmp_path):
    code = "import sys, daskcluster as d; d.cluster_text(*sys.argv[1:], 6); print(*sys.modules)"
    loaded = subprocess.check_output(
        [sys.executable, "-c", code, inbox, tmp_path / "out"], text=True
    )
    assert "daskcluster.report.page.render" in loaded.split()
    assert not {"pandas", "sklearn", "matplotlib", "distributed"} & set(loaded.split())
