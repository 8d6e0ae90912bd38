import operator
import threading
import time

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse as sp

from daskcluster.engine.blocks import Blocks, add_up
from daskcluster.engine.inputs import as_rows, map_like_input
from daskcluster.engine.progress import counting_blocks
from daskcluster.engine.rows import stack
from daskcluster.engine.sampling import sample_rows

POINTS = np.random.default_rng(0).normal(size=(20_000, 4))


@pytest.fixture(params=["threads", "cluster"])
def where(request):
    return request.getfixturevalue("client") if request.param == "cluster" else None


@pytest.mark.parametrize("count", [1, 3, 70])
def test_map_pairs_blocks_shares_arguments_and_reduces_in_order(where, count):
    words = Blocks.of([f"{index}" for index in range(count)], where)
    joined = words.map(lambda a, b, tail: a + b + tail, Blocks.of("x" * count), ",")
    expected = [f"{index}x," for index in range(count)]
    assert joined.hold().gather() == expected
    assert joined.reduce("".join) == "".join(expected)


@pytest.mark.parametrize("count", [1, 20])
def test_hold_and_reduce(where, count):
    pairs = Blocks.of(range(count), where).map(lambda n: (-n, (n, np.ones(2))))
    held, (total, ones) = pairs.hold_and_reduce(add_up)
    assert held.map(operator.neg).gather() == list(range(count))
    assert (total, list(ones)) == (sum(range(count)), [count, count])


def test_a_failure_reaches_the_caller_with_its_type(where):
    with pytest.raises(ZeroDivisionError):
        Blocks.of([1, 0, 2], where).map(lambda n: 1 / n).hold()


def test_a_failure_waits_for_the_tasks_under_way():
    both_started, ended = threading.Barrier(2), []

    def work(block):
        both_started.wait(60)
        time.sleep(0.1 * block)
        ended.append(1 / block)

    with dask.config.set(num_workers=2), pytest.raises(ZeroDivisionError):
        Blocks.of([0, 1]).map(work).gather()
    assert ended == [1]


def test_progress_reaches_the_number_of_blocks(where):
    seen = []
    with counting_blocks(lambda done, total: seen.append((done, total))):
        Blocks.of(range(9), where).map(operator.neg).reduce(add_up)
    assert seen[-1] == (9, 9)


def forms():
    lazy = da.from_array(POINTS, chunks=((0, 7, 19_993), 3))
    frame = pd.DataFrame(POINTS, columns=list("abcd"))
    return {
        "numpy": POINTS,
        "pandas": frame,
        "arrow": pa.Table.from_pandas(frame),
        "vectors": pa.array(list(POINTS)),
        "csr": sp.csr_array(POINTS),
        "dask": lazy,
        "dask csr": da.from_array(POINTS, chunks=(3000, -1)).map_blocks(sp.csr_matrix),
        "dask frame": dd.from_pandas(frame, npartitions=3),
    }


def dense(matrix):
    return matrix.toarray() if sp.issparse(matrix) else matrix


@pytest.mark.parametrize("form", forms())
def test_every_form_gives_the_same_rows_and_sample(where, form):
    data = forms()[form]
    rows = as_rows(data, sample_weight=np.arange(len(POINTS)))
    np.testing.assert_array_equal(dense(stack(rows.blocks.gather())), POINTS)
    sample = sample_rows(rows, 500, seed=3)
    expected = sample_rows(as_rows(POINTS), 900, seed=3).positions[:500]
    np.testing.assert_array_equal(sample.positions, expected)
    np.testing.assert_array_equal(sample.weights, expected)
    np.testing.assert_array_equal(dense(sample.matrix), POINTS[expected])
    doubled = map_like_input(data, operator.mul, 2)
    assert isinstance(doubled, da.Array) == form.startswith("dask")
    doubled = doubled.compute() if form.startswith("dask") else doubled
    np.testing.assert_array_equal(dense(doubled), 2 * POINTS)


def test_held_blocks_become_a_dask_array(where):
    rows = as_rows(da.from_array(POINTS, chunks=(6000, -1)).persist())
    array = rows.blocks.to_dask(rows.sizes, POINTS[:0])
    del rows
    np.testing.assert_allclose(array.sum(axis=0).compute(), POINTS.sum(axis=0))


@pytest.mark.parametrize("wrap", [np.asarray, da.from_array])
def test_nan_is_refused(wrap):
    with pytest.raises(ValueError, match="NaN or infinity"):
        as_rows(wrap(np.array([[1.0], [np.nan]])))
