"""The report and its data quote no row under --no-examples."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_moons
from sklearn.preprocessing import scale

from daskcluster import cluster_table
from tests.report.samples import blobs


def outside_labels(out):
    """Return the content of every file of a result but the labelled rows."""
    files = [
        file for file in Path(out).rglob("*") if file.is_file() and file.parent.name != "labels"
    ]
    clusters = pq.read_table(Path(out, "clusters.parquet")).to_pylist()
    return "".join(file.read_text(errors="ignore") for file in files) + str(clusters)


def test_no_examples_quotes_no_document(results, command):
    pattern = "wrong address|charged twice|squeals whenever|for your help"
    assert re.search(pattern, outside_labels(results("text").path))
    path = results("unquoted").path
    assert not re.search(pattern, outside_labels(path) + command("show", path, "--cluster", 0)[1])
    assert results("unquoted").labels().equals(results("text").labels())


@pytest.mark.parametrize("examples", [True, False])
def test_no_examples_leaves_no_row_of_a_table_even_in_a_hierarchy(tmp_path, examples):
    pq.write_table(table := blobs(2), tmp_path / "in.parquet")
    job = {"method": "ward", "examples": examples, "describe": ["kind", "name"]}
    result = cluster_table(tmp_path / "in.parquet", tmp_path / "out", 4, **job)
    stored = outside_labels(result.path)
    assert "kind 3" in stored
    assert ("person-" in stored) == examples
    assert bool(result.pictures()["map"]["points"]["x"]) == examples
    rows = scale(table.to_pandas().filter(like="measure_"))
    gaps = cdist(rows, result.model.partition.tree["index"]["leaves"])
    assert (gaps.min() < 1e-5) == examples


def test_no_examples_shows_no_image_and_names_no_file(results):
    for name, shown in [("images", True), ("unseen images", False)]:
        stored = outside_labels(results(name).path)
        assert (
            ("data:image" in stored) == ("plain.png" in stored) == ("broken.png" in stored) == shown
        )


def test_a_hierarchy_without_its_rows_still_follows_their_shape(tmp_path):
    points, _ = make_moons(600, noise=0.04, random_state=0)
    pd.DataFrame(points, columns=["x", "y"]).to_parquet(tmp_path / "in.parquet")
    job = {"method": "single", "examples": False}
    result = cluster_table(tmp_path / "in.parquet", tmp_path / "out", 2, **job)
    assert [cluster["size"] for cluster in result.clusters] == [300, 300]
    np.testing.assert_array_equal(result.model.predict(points), result.labels()["cluster"])
