from itertools import count

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest


@pytest.fixture
def write(tmp_path):
    """Write columns, a frame or a table as a new Parquet file. A matrix gives columns x0, x1..."""
    numbers = count()

    def written(data, **options):
        if isinstance(data, np.ndarray):
            data = {f"x{index}": column for index, column in enumerate(data.T)}
        path = tmp_path / f"input-{next(numbers)}.parquet"
        pq.write_table(pa.table(data), path, **options)
        return path

    return written


@pytest.fixture
def run(tmp_path, write):
    """Cluster data or a path, and return the result."""
    from daskcluster import cluster_table

    numbers = count()

    def finished(data, k, **settings):
        path = (
            write(data) if isinstance(data, np.ndarray | dict | pd.DataFrame | pa.Table) else data
        )
        out = tmp_path / f"out-{next(numbers)}"
        return cluster_table(path, out, k, **{"report": False, **settings})

    return finished


@pytest.fixture
def blobs():
    """600 rows in three clear groups of unequal size, sorted by group, and each row's group."""
    rng = np.random.default_rng(0)
    groups = np.repeat([0, 1, 2], [300, 200, 100])
    centres = np.array([[8, 0, 0, 1], [0, 8, 0, 5], [0, 0, 8, 9]])
    return centres[groups] + rng.normal(size=(600, 4)), groups
