"""Scaling, reduction, weights and the stored encoder, against scikit-learn."""

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.vq import whiten
from sklearn import decomposition, preprocessing
from sklearn.metrics import adjusted_rand_score

from daskcluster.decomposition.spread import EXACT_COLUMNS
from daskcluster.errors import InputError
from daskcluster.pipeline.api import assign

UNITS = np.array([1, 1000, 0.01, 5])
SCALERS = {
    "standard": preprocessing.scale,
    "whiten": whiten,
    "minmax": preprocessing.minmax_scale,
    "robust": preprocessing.robust_scale,
    "unit": preprocessing.normalize,
    "none": np.asarray,
}


def features_of(result):
    return result.model.encoder.encode(result.labels()).matrix


def column(result, name="cluster"):
    return result.labels([name])[name].to_numpy()


def vectors(matrix):
    return pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])


@pytest.mark.parametrize("scale", SCALERS)
def test_scaling_alone_and_before_pca(run, blobs, scale):
    data = blobs[0] * UNITS
    expected = SCALERS[scale](data)
    assert_allclose(features_of(run(data, 3, scale=scale, block_size=3000)), expected, atol=1e-9)
    reduced, pca = run(data, 3, scale=scale, pca=2, block_size=3000), decomposition.PCA(2)
    assert_allclose(features_of(reduced), pca.fit_transform(expected), atol=1e-6)
    details = reduced.summary["features"]
    assert_allclose(details["explained_variance_ratio"], pca.explained_variance_ratio_, rtol=1e-6)
    loadings = [[axis[f"x{index}"] for index in range(4)] for axis in details["loadings"]]
    assert_allclose(loadings, pca.components_, atol=1e-6)


@pytest.mark.parametrize(("pca", "names"), [(0.9, ["PC1", "PC2"]), (1, ["PC1"])])
def test_pca_by_fraction_or_count(run, blobs, pca, names):
    assert run(blobs[0], 3, pca=pca).summary["features"]["names"] == names


def test_factors_are_varimax_scores_that_name_their_columns(run):
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(500, 2))
    data = hidden[:, [0, 0, 0, 0, 1, 1, 1]] + 0.5 * rng.normal(size=(500, 7))
    result = run(data, 2, factors=2)
    analysis = decomposition.FactorAnalysis(2, rotation="varimax", svd_method="lapack")
    expected = analysis.fit_transform(preprocessing.scale(data))
    assert_allclose(np.abs(features_of(result)), np.abs(expected), atol=1e-3)
    first, second = result.summary["features"]["loadings"]
    assert set(list(first)[:4]) == {"x0", "x1", "x2", "x3"}
    assert set(list(second)[:3]) == {"x4", "x5", "x6"}


def test_every_kind_of_list_gives_the_same_unscaled_features(run, blobs):
    data = blobs[0].astype(np.float32)
    fixed = vectors(data)
    lists = [fixed.cast(kind(pa.float32())) for kind in (pa.list_, pa.large_list)]
    for values in (fixed, *lists, pa.FixedShapeTensorArray.from_numpy_ndarray(data)):
        result = run({"v": values}, 3, block_size=2000)
        assert features_of(result).dtype == np.float32
        assert_array_equal(features_of(result), data)
        assert_array_equal(column(result), blobs[1])


def test_plain_columns_beside_vectors_are_standardised_and_the_vectors_are_not(run, blobs):
    data = blobs[0]
    result = run({"v": vectors(data[:, :3]), "age": data[:, 3]}, 3, columns="v,age")
    expected = np.column_stack([data[:, :3], preprocessing.scale(data[:, 3])])
    assert_allclose(features_of(result), expected, atol=1e-12)


@pytest.mark.parametrize("pca", [None, 3])
def test_cosine_ignores_length_and_cannot_place_a_zero_vector(run, blobs, pca):
    data, groups = blobs
    data = data * np.random.default_rng(0).lognormal(0, 3, (600, 1))
    data[5] = 0
    result = run({"v": vectors(data)}, 3, metric="cosine", pca=pca)
    assert result.summary["unassigned"] == {"zero vector": 1}
    assert adjusted_rand_score(np.delete(column(result), 5), np.delete(groups, 5)) > 0.98


@pytest.mark.parametrize("settings", [{}, {"pca": 2}, {"factors": 1}, {"missing": "mean"}], ids=str)
def test_a_weight_counts_as_that_many_copies(run, blobs, settings):
    data = blobs[0].copy()
    data[::50, 1] = np.nan
    weights = np.random.default_rng(0).integers(0, 4, 600)
    columns = {**dict(zip("abcd", data.T, strict=True)), "w": weights}
    weighted = run(columns, 3, weight="w", **settings)
    copied = run(
        pa.table(columns).take(np.repeat(np.arange(600), weights)).drop(["w"]), 3, **settings
    )
    assert weighted.summary["inertia"] == pytest.approx(copied.summary["inertia"], rel=1e-5)
    for ours, theirs in zip(weighted.clusters, copied.clusters, strict=True):
        assert ours["means"] == pytest.approx(theirs["means"])


def test_bad_weights(run):
    values = np.arange(4.0)
    result = run({"a": values, "w": [1, None, 1, 1]}, 2, weight="w")
    assert result.summary["unassigned"] == {"missing weight": 1}
    with pytest.raises(InputError, match=r"parquet, row 3: The weight in 'w' is -1"):
        run({"a": values, "w": [1, 1, -1, 1]}, 2, weight="w")
    with pytest.raises(InputError, match="a positive weight in 'w'"):
        run({"a": values, "w": [0, 0, 0, 0]}, 2, weight="w")


def test_gaps_are_filled_with_the_mean_but_an_empty_row_is_not_invented(run):
    columns = {"a": [1, 2, None, None, 9, np.inf], "b": [1, 1, 8, None, 9, 1]}
    result = run(columns, 2, missing="mean", scale="none")
    assert_array_equal(features_of(result), [[1, 1], [2, 1], [4, 8], [9, 9]])
    assert result.summary["unassigned"] == {"missing value": 1, "infinite value": 1}
    assert {"a": 9, "b": 8.5} in [cluster["means"] for cluster in result.clusters]


@pytest.mark.parametrize("weighted", [False, True])
def test_pca_of_vectors_too_wide_for_a_scatter_matrix(run, weighted):
    rng = np.random.default_rng(0)
    groups = np.repeat([0, 1, 2], [30, 20, 10])
    data = rng.normal(size=(3, EXACT_COLUMNS + 1))[groups] + rng.normal(
        size=(60, EXACT_COLUMNS + 1)
    )
    columns = {"v": vectors(data), "w": np.full(60, 0.01)}
    result = run(columns, 3, pca=2, weight="w" if weighted else None)
    assert_allclose(features_of(result), decomposition.PCA(2).fit_transform(data), atol=1e-2)
    assert_array_equal(column(result), groups)


@pytest.mark.parametrize(
    "settings",
    [
        {"fit_sample": 100},
        {"scale": "robust", "pca": 0.9, "missing": "mean", "weight": "w"},
        {"factors": 2, "metric": "cosine", "fit_sample": 300},
        {"scale": "unit", "pca": 3},
    ],
    ids=str,
)
def test_assign_and_a_cluster_repeat_the_fit(run, write, tmp_path, blobs, client, settings):
    data = blobs[0].copy()
    data[::40, 2] = np.nan
    columns = dict(zip("abcd", data.T, strict=True))
    path = write({**columns, "w": 1 + np.arange(600) % 3})
    settings = {"columns": "a,b,c,d", "block_size": 5000, **settings}
    fitted = run(path, 3, scheduler="threads", **settings)
    on_cluster = run(path, 3, **settings)
    assert_array_equal(column(on_cluster, "distance"), column(fitted, "distance"))
    shuffled = write({name.upper(): columns[name] for name in "dbca"})
    assigned = assign(shuffled, tmp_path / "assigned", fitted.path, report=False)
    assert_array_equal(column(assigned), column(fitted))
    assert_allclose(column(assigned, "distance"), column(fitted, "distance"), atol=1e-5)


def test_assign_refuses_columns_of_another_sort(run, write, tmp_path):
    model = run({"v": [[1.0, 2.0], [3.0, 4.0]]}, 2).path
    with pytest.raises(InputError, match="needs vectors of 2 numbers"):
        assign(write({"v": ["a"]}), tmp_path / "a", model)
    with pytest.raises(InputError, match="row 2: The vector in 'v' has 3 values where 2"):
        assign(write({"v": [[1.0, 2.0], [1.0, 2.0, 3.0]]}), tmp_path / "b", model)
