"""What --no-examples keeps, and the indirect leaks that a search for markers cannot find."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from daskcluster import assign, cluster_images, cluster_table, cluster_text, load_result
from daskcluster.errors import InputError
from jobs.demo import messages
from tests.privacy import markers

STORED = Path(__file__).parents[1] / "stored" / "version-1"


@pytest.fixture
def write_input(tmp_path):
    def write(table, name="in"):
        pq.write_table(table, tmp_path / f"{name}.parquet")
        return tmp_path / f"{name}.parquet"

    return write


@pytest.fixture
def run_job(tmp_path):
    """Runs a job into a new directory, by default under --no-examples."""

    def run(function, source, *arguments, **settings):
        output = tmp_path / f"out-{len(list(tmp_path.iterdir()))}"
        settings = {"examples": False, "report": False} | settings
        return function(source, output, *arguments, **settings)

    return run


def get_labels(result):
    return result.labels()["cluster"].to_numpy()


def get_field(result, key):
    return [cluster[key] for cluster in result.clusters]


@pytest.mark.parametrize("features", ["tfidf", "lsa"])
def test_every_term_is_in_three_documents_of_its_cluster(write_input, run_job, features):
    corpus = markers.make_corpus()
    result = run_job(cluster_text, write_input(corpus), 20, features=features)
    documents = [set(re.findall(r"\w+", text.lower())) for text in corpus["text"].to_pylist()]
    labels = get_labels(result)
    counts = [
        sum(term in documents[row] for row in np.flatnonzero(labels == cluster["id"]))
        for cluster in result.clusters
        for term in cluster["terms"]
    ]
    assert len(counts) > 50
    assert min(counts) == 3


def test_large_clusters_keep_their_descriptions(write_input, run_job):
    source = write_input(messages())
    full, redacted = (run_job(cluster_text, source, 6, examples=flag) for flag in (True, False))
    assigned = run_job(assign, source, full.path)
    for key in ("name", "terms"):
        assert get_field(full, key) == get_field(redacted, key) == get_field(assigned, key)


@pytest.mark.parametrize("settings", [{}, {"stem": True, "ngrams": "1..2"}, {"features": "lsa"}])
def test_digests_of_rare_terms_change_no_label_or_distance(write_input, run_job, settings):
    source = write_input(markers.make_corpus()[2:])
    full = run_job(cluster_text, source, 6, examples=True, **settings)
    redacted = run_job(cluster_text, source, 6, **settings)
    assert redacted.labels().equals(full.labels())
    copied = run_job(assign, source, redacted.path)  # Its model is redacted a second time.
    expected = run_job(assign, source, full.path, examples=True).labels()
    assert copied.labels().equals(expected)
    assert run_job(assign, source, copied.path).labels().equals(expected)


@pytest.mark.parametrize("method", ["kmeans", "ward"])
@pytest.mark.parametrize("scale", ["standard", "minmax", "none"])
def test_a_model_without_its_small_clusters_labels_the_other_rows_alike(
    write_input, run_job, method, scale
):
    table = markers.make_table().select(["x", "y", "z"])
    moderate = [np.minimum(column, 20_000) for column in table.columns]
    source = write_input(pa.table(moderate, names=table.column_names))
    settings = {"method": method, "scale": scale}
    full = run_job(cluster_table, source, 5, examples=True, **settings)
    redacted = run_job(cluster_table, source, 5, **settings)
    assert redacted.labels().equals(full.labels())
    assert get_field(redacted, "size") == [39, 39, 39, 2, 1]
    assert redacted.summary["withheld_clusters"] == [3, 4]
    assert list(redacted.model.ids) == [0, 1, 2]

    assert_array_equal(get_labels(run_job(assign, source, full.path)), get_labels(full))
    assigned = run_job(assign, source, redacted.path)
    assert_array_equal(get_labels(assigned)[3:], get_labels(full)[3:])
    assert_allclose(assigned.labels()["distance"][3:], full.labels()["distance"][3:], rtol=1e-5)
    assert abs(assigned.summary["drift"]["worse_fit"]) < 0.01

    continued = run_job(cluster_table, source, 5, previous=redacted.path, **settings)
    assert_array_equal(get_labels(continued)[3:], get_labels(full)[3:])
    assert set(get_labels(continued)[:3]) == {5, 6}  # An id is never used again.


def test_a_withheld_mean_cannot_be_recovered_from_the_overall_mean(write_input, run_job):
    x = np.append(np.repeat([0.0, 10.0], 20) + np.linspace(0, 1, 40), 100)
    source = write_input(pa.table({"x": x, "salary": np.append(np.arange(40.0), 777)}))
    *large, small = run_job(cluster_table, source, 3, describe=["salary"]).clusters
    assert small["described"]["salary"]["mean"] is small["means"]["x"] is None
    assert small["described"]["salary"]["overall"] == pytest.approx(19.5)
    assert large[0]["distinctive"][0]["overall"] == pytest.approx(x[:40].mean())


def test_a_mean_needs_three_cells(write_input, run_job):
    salaries = [1.0, 2.0, None, None, 3.0, 4.0, 8.0, None]
    source = write_input(pa.table({"x": np.repeat([0.5, 9.5], 4), "salary": salaries}))
    result = run_job(cluster_table, source, 2, describe=["salary"])
    means = {one["means"]["x"]: one["described"]["salary"]["mean"] for one in result.clusters}
    assert means == {0.5: None, 9.5: 5.0}


def test_rows_of_weight_zero_do_not_count(write_input, run_job):
    x = np.repeat([0.0, 100.0], 10) + np.linspace(0, 1, 20)
    source = write_input(pa.table({"x": x, "weight": [1.0] * 10 + [50.0] + [0.0] * 9}))
    result = run_job(cluster_table, source, 2, weight="weight", scale="none")
    assert get_field(result, "size") == [10, 10]
    assert {cluster["means"]["x"] is None for cluster in result.clusters} == {True, False}
    assert_allclose(result.model.cluster_centers_, [[x[:10].mean()]])


def test_a_centre_fitted_to_one_sampled_row_is_withheld(write_input, run_job):
    x = np.random.default_rng(0).normal(size=2000)
    settings = {"fit_sample": 30, "scale": "none"}
    full, redacted = (
        run_job(cluster_table, write_input(pa.table({"x": x})), 12, examples=flag, **settings)
        for flag in (True, False)
    )
    assert min(get_field(redacted, "size")) >= 3
    assert np.isin(full.model.cluster_centers_, x).any()
    assert not np.isin(redacted.model.cluster_centers_, x).any()


def test_the_crosstab_has_no_count_below_three(write_input, run_job):
    classes = ["a"] * 8 + ["b"] * 2 + ["b"] * 9 + ["c"]
    source = write_input(pa.table({"x": np.repeat([0.5, 9.5], 10), "class": classes}))
    table = run_job(cluster_table, source, 2, truth="class").summary["crosstab"]
    assert table["classes"] == ["a", "b"]
    assert sorted(table["counts"]) == [[0, 9], [8, 0]]
    assert (table["other_classes"], table["withheld_rows"]) == (1, 3)


def test_a_colour_of_one_pixel_is_withheld(write_input, run_job):
    pixels = np.array([[200, 30, 30]] * 5 + [[18, 52, 86]], np.uint8)
    source = write_input(pa.table(list(pixels.T), names=["red", "green", "blue"]))
    result = run_job(cluster_images, source, 2, report=True)
    assert get_field(result, "hex") == ["#c81e1e", "#808080"]
    assert "#123456" not in str(markers.read_outputs(result.path))
    assert len(result.model.cluster_centers_) == 1


def test_a_model_of_two_rows_is_refused(write_input, run_job):
    with pytest.raises(InputError, match="at least 3 usable rows, and this one has 2"):
        run_job(cluster_table, write_input(pa.table({"x": [0.5, 9.5]})), 1)


@pytest.mark.parametrize("name", ["text", "lsa", "table", "hierarchy"])
def test_a_stored_model_without_row_counts_labels_but_shows_no_names(run_job, name):
    stored = load_result(STORED / name)
    source = STORED / stored.summary["settings"]["input"][0]
    result = run_job(assign, source, stored.path, report=True)
    assert_array_equal(get_labels(result), get_labels(stored))
    assert get_field(result, "name") == [f"cluster {number}" for number in stored.model.ids]
    assert "Fit it again" in result.summary["notes"][-1]
