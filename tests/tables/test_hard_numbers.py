"""Numbers that trip up clustering tools, through the whole job."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from daskcluster.errors import InputError


def labels(result):
    return result.labels(["cluster"])["cluster"].to_numpy()


@pytest.mark.parametrize("settings", [{}, {"pca": 3}, {"factors": 2}, {"scale": "minmax"}], ids=str)
def test_empty_unusable_and_tiny_blocks_change_nothing(run, tmp_path, blobs, settings):
    table = pa.table(list(blobs[0].T), names=list("abcd"))
    unusable = pa.table([pa.nulls(5, pa.float64())] * 4, names=list("abcd"))
    parts = [table[:0], unusable, table[:1], table[1:3], table[3:]]
    (tmp_path / "parts").mkdir()
    for number, part in enumerate(parts):
        pq.write_table(part, tmp_path / "parts" / f"{number}.parquet")
    whole, cut = run(table, 3, **settings), run(tmp_path / "parts", 3, block_size=150, **settings)
    assert_array_equal(labels(cut), [*[-1] * 5, *labels(whole)])
    assert cut.summary["inertia"] == pytest.approx(whole.summary["inertia"])
    assert [c["name"] for c in cut.clusters] == [c["name"] for c in whole.clusters]


def test_fewer_distinct_points_than_k(run):
    result = run(np.repeat([[0.0, 0], [1, 5], [7, 2]], 100, axis=0), 5)
    assert [cluster["size"] for cluster in result.clusters] == [100, 100, 100]
    assert result.summary["k"] == 3


def test_one_row_apart_from_many_copies(run):
    data = np.full((50_000, 2), 0.1)
    data[31_000] = 3
    result = run(data, 2)
    assert result.summary["inertia"] == pytest.approx(0, abs=1e-12)
    assert [cluster["means"]["x0"] for cluster in result.clusters] == [0.1, 3]


def test_a_far_dozen_among_a_million(run):
    data = np.random.default_rng(0).standard_normal((1_000_000, 2), np.float32)
    data[500_000:500_012] += 1000
    result = run(data, 3, scale="none")
    assert result.clusters[-1]["size"] == 12
    assert result.clusters[-1]["means"]["x0"] == pytest.approx(1000, abs=1)


def test_too_few_usable_rows_are_refused(run):
    with pytest.raises(InputError, match=r"k=3 is more than the 2 .*Lower k"):
        run({"a": [1.0, 2.0, None]}, 3, columns="a")
    with pytest.raises(InputError, match="no rows"):
        run({"a": pa.array([], pa.float64())}, 1)
    for scale in ("standard", "minmax", "robust", "none"):
        with pytest.raises(InputError, match=r"No row can be clustered.*--missing mean"):
            run({"a": [1.0, None], "b": [None, 1.0]}, 1, columns="a,b", scale=scale)


@pytest.mark.parametrize("settings", [{}, {"scale": "none"}, {"scale": "none", "pca": 2}], ids=str)
@pytest.mark.parametrize(
    ("offset", "scale", "dtype"), [(1e6, 1, "f4"), (0, 1e-6, "f4"), (1e5, 1e-3, "f8")]
)
def test_offset_and_scale_change_no_cluster(run, blobs, offset, scale, dtype, settings):
    data, groups = blobs
    data = (data * scale + offset).astype(dtype)
    result = run(data, 3, **settings)
    assert_array_equal(labels(result), groups)
    means = np.array(list(result.cluster(2)["means"].values()))
    assert_allclose(means - offset, (data[500:].astype(float) - offset).mean(0), atol=1e-6 * scale)


def test_rows_that_are_not_finite_are_kept_and_counted_by_reason(run, blobs):
    data, groups = blobs
    data[[1, 2, 3], [0, 1, 2]] = np.nan, np.inf, -np.inf
    table = pa.table([*data.T[:3], pa.array(data[:, 3], mask=np.arange(600) == 4)], list("abcd"))
    result = run(table, 3)
    assert result.summary["unassigned"] == {"missing value": 2, "infinite value": 2}
    assert_array_equal(labels(result), [0, -1, -1, -1, -1, *groups[5:]])


def test_null_vectors_even_in_all_of_the_first_rows(run, blobs):
    data, groups = blobs
    result = run({"v": [*[None] * 300, [1, None, 1, 1], *data.tolist()]}, 3, block_size=2000)
    assert result.summary["unassigned"] == {"missing value": 301}
    assert_array_equal(labels(result), [*[-1] * 301, *groups])


@pytest.mark.parametrize("block_size", [None, 500])
def test_a_vector_of_another_length_is_refused_by_file_and_row(run, write, blobs, block_size):
    rows = blobs[0].tolist()
    rows[411] = [1.0, 2.0]
    paths = [write({"v": blobs[0].tolist()}), write({"v": rows}, row_group_size=100)]
    with pytest.raises(InputError, match=r"input-1.parquet, row 412: .* 2 values where 4 are"):
        run(paths, 3, block_size=block_size)


@pytest.mark.parametrize("scale", ["standard", "whiten", "minmax", "robust"])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_constant_column_divides_nothing(run, blobs, scale):
    data, groups = blobs
    result = run(np.column_stack([data, np.full(600, 0.1)]), 3, scale=scale)
    assert_array_equal(labels(result), groups)
    assert all(c["means"]["x4"] == pytest.approx(0.1) for c in result.clusters)
    assert not any("x4" in cluster["name"] for cluster in result.clusters)


@pytest.mark.parametrize("settings", [{}, {"pca": 0.9}, {"factors": 1}], ids=str)
@pytest.mark.parametrize("rows", [1, 20])
def test_identical_rows_are_one_cluster_with_no_silhouette(run, rows, settings):
    result = run(np.full((rows, 2), 7.0), 1, **settings)
    assert result.summary["silhouette"]["value"] is None
    assert result.clusters[0]["means"] == {"x0": 7, "x1": 7}


def test_sorted_input_clusters_as_well_as_shuffled(run):
    rng = np.random.default_rng(0)
    data = np.repeat(rng.uniform(0, 100, (8, 3)), 10_000, axis=0) + rng.normal(size=(80_000, 3))
    ordered, shuffled = (run(rows, 8, fit_sample=2000) for rows in (data, rng.permutation(data)))
    assert ordered.summary["inertia"] == pytest.approx(shuffled.summary["inertia"], rel=0.01)


@pytest.mark.parametrize("block_size", [None, 1000])
@pytest.mark.parametrize(
    ("name", "truth", "scale", "expected"),
    [
        ("seeds", "grain_variety", "none", {(68, 9, 0), (0, 1, 60), (2, 60, 10)}),
        ("fish", "species", None, {(0, 0, 0, 13), (33, 0, 1, 0), (0, 17, 0, 0), (1, 0, 19, 1)}),
    ],
)
def test_published_crosstabs(run, shared_data, name, truth, scale, expected, block_size):
    path = shared_data / "tables" / f"{name}.csv"
    frame = run(path, len(expected), scale=scale, block_size=block_size).labels().to_pandas()
    assert set(map(tuple, pd.crosstab(frame["cluster"], frame[truth]).to_numpy())) == expected


def test_footballers_fall_into_their_positions_with_nothing_said(run, shared_data):
    result = run(shared_data / "tables" / "fifa_18_sample_data.csv", 4)
    left_out = result.summary["features"]["left_out"]
    assert (left_out["ID"], left_out["gk"]) == ("an id", "88.7% missing")
    assert not result.summary["unassigned"]
    players = result.labels().to_pandas().set_index("name")
    keepers = players["cluster"][players["gk"].notna()].unique()
    assert len(keepers) == 1
    assert result.cluster(keepers[0])["size"] == players["gk"].count()
    assert result.cluster(keepers[0])["name"].startswith("high gk_")
    assert players["cluster"][["M. Neuer", "G. Chiellini", "L. Messi", "Sergio Busquets"]].is_unique


@pytest.mark.parametrize("block_size", [None, 2000])
def test_a_spreadsheets_row_of_totals_is_refused_but_an_outlier_is_not(
    run, tmp_path, blobs, block_size
):
    frame, path = pd.DataFrame(blobs[0].round(2), columns=list("abcd")), tmp_path / "sheet.csv"
    pd.concat([frame, frame.sum().to_frame("Total").T]).to_csv(path)
    with pytest.raises(InputError, match=r"last row of .*sheet.csv holds totals"):
        run(path, 3, block_size=block_size)
    pd.concat([frame, 0.9 * frame.sum().to_frame("Largest").T]).to_csv(path)
    assert run(path, 4, block_size=block_size).clusters[-1]["size"] == 1
