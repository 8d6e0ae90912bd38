import subprocess
import sys

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from daskcluster import adjusted_rand_score, crosstab, normalized_mutual_info_score
from daskcluster.errors import InputError
from daskcluster.metrics.contingency import count_pairs, merge_contingencies

rng = np.random.default_rng(0)
TRUE = rng.integers(0, 6, 3000)
FOUND = np.where(rng.random(3000) < 0.7, TRUE, rng.integers(-1, 9, 3000))
ARI = metrics.adjusted_rand_score(TRUE, FOUND)


def test_published_value():
    assert adjusted_rand_score([3, -0.5, 2, 7], [2.5, 0, 2, 8]) == 1.0


@given(st.lists(st.tuples(st.integers(-2, 3), st.integers(0, 4)), min_size=1, max_size=30))
def test_small_labellings_match_scikit_learn(pairs):
    a, b = np.array(pairs).T
    assert adjusted_rand_score(a, b) == pytest.approx(metrics.adjusted_rand_score(a, b))
    expected = metrics.normalized_mutual_info_score(a, b)
    assert normalized_mutual_info_score(a, b) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("average", ["min", "max", "geometric", "arithmetic"])
def test_nmi_averages(average):
    expected = metrics.normalized_mutual_info_score(TRUE, FOUND, average_method=average)
    found = normalized_mutual_info_score(TRUE, FOUND, average_method=average)
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    "convert",
    [
        list,
        lambda x: x.astype(str),
        lambda x: x.astype("S"),
        lambda x: x / 3,
        lambda x: x * 2**60,
        lambda x: (x * 50 - 128).astype(np.int8),
        lambda x: np.uint64(2**64 - 1) - x.astype(np.uint64),
        lambda x: x.astype("datetime64[D]"),
        lambda x: [[1, "1", 2.5, "b", b"b", 7][i] for i in x],
        lambda x: pd.Series(x.astype(str), dtype="category"),
        lambda x: pa.chunked_array([x[:5].astype(str), x[5:].astype(str)]),
        lambda x: pa.array(x.astype(str)).dictionary_encode(),
        lambda x: pa.array(x.astype(str), pa.string_view()),
        lambda x: da.from_array(x, chunks=((0, 7, 2993),)),
        lambda x: dd.from_pandas(pd.Series(x.astype(str)), npartitions=4),
    ],
)
def test_labels_of_any_type(convert):
    assert adjusted_rand_score(convert(TRUE), FOUND) == pytest.approx(ARI)


@pytest.mark.parametrize(
    "classes",
    [
        ["a", None, "b", "b", float("nan")],
        np.array([1, np.nan, 2, 2, np.nan]),
        pd.array([1, None, 2, 2, None], dtype="Int64"),
        pd.array(["a", None, "b", "b", None], dtype="string"),
        pa.array([2**60, None, 2**60 + 1, 2**60 + 1, None]),
        pa.array([False, None, True, True, None]),
    ],
)
def test_missing_labels_are_left_out(classes):
    assert crosstab([0, 0, 1, 1, 2], classes).to_numpy().tolist() == [[1, 0], [0, 2]]


def test_blocks_with_other_labels_or_none_merge():
    blocks = [([], []), ([0, 2], ["b", "a"]), ([5], [None]), ([2, 1], ["a", "c"])]
    parts = [count_pairs(np.array(a, np.int32), pa.array(b, pa.string())) for a, b in blocks]
    table = merge_contingencies([*parts, count_pairs(np.array([7]), pa.nulls(1))])
    assert table.row_labels.tolist() == [0, 1, 2]
    assert table.column_labels.tolist() == ["a", "b", "c"]
    assert table.counts.toarray().tolist() == [[0, 1, 0], [0, 0, 1], [2, 0, 0]]


def test_as_many_labels_as_rows():
    a = np.arange(300_000)
    assert adjusted_rand_score(a // 2, a // 3) == pytest.approx(
        metrics.adjusted_rand_score(a // 2, a // 3)
    )


def test_trillions_of_rows_do_not_overflow():
    table = count_pairs(np.array([0, 0, 0, 0, 1, 1, 1, 1]), np.array([0, 0, 0, 1, 1, 1, 1, 0]))
    huge = table._replace(counts=table.counts * 10**12)
    assert huge.ari() == pytest.approx(0.25)  # (5/16 - 1/4) / (1/2 - 1/4) in the limit.
    assert huge.nmi() == pytest.approx(table.nmi())


def test_crosstab_matches_pandas():
    a, b = pd.Series(FOUND, name="cluster"), pd.Series(TRUE.astype(str), name="class")
    pd.testing.assert_frame_equal(crosstab(a, b), pd.crosstab(a, b))


def test_on_a_cluster_with_unequal_chunks(client):
    a, b = da.from_array(TRUE, chunks=700), da.from_array(FOUND, chunks=450)
    assert adjusted_rand_score(a, b) == adjusted_rand_score(TRUE, FOUND)


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        ([0, 1], [0, 1, 1], "2 and 3 rows"),
        ([[0, 1]], [[0, 1]], "2 dimensions"),
        ([], [], "No row"),
        ([None, None], [0, 1], "No row"),
        (pa.array([[1], [2]]), [0, 1], "cannot be counted"),
    ],
)
def test_refusals(a, b, message):
    with pytest.raises(InputError, match=message):
        adjusted_rand_score(a, b)


def test_the_commands_modules_import_nothing_slow():
    code = (
        "import sys, daskcluster.metrics.contingency, daskcluster.metrics.silhouette,"
        "daskcluster.cluster.hierarchy;"
        "print({'sklearn', 'pandas', 'dask.array'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
