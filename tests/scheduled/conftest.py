import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from daskcluster import cluster_table, cluster_text
from jobs.demo import messages


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """A directory with points.parquet and the results `table`, `vectors` and `text`."""
    directory = tmp_path_factory.mktemp("models")
    centres = np.repeat([[0, 0], [20, 0], [0, 20]], [90, 60, 30], axis=0)
    points = np.random.default_rng(0).normal(centres)
    columns = {"id": range(180), "x": points[:, 0], "y": points[:, 1], "vector": list(points)}
    pq.write_table(pa.table(columns), source := directory / "points.parquet")
    cluster_table(source, directory / "table", 3, columns=["x", "y"], report=False)
    cluster_table(source, directory / "vectors", 3, columns=["vector"], report=False)
    pq.write_table(messages(120), directory / "messages.parquet")
    cluster_text(directory / "messages.parquet", directory / "text", 3, report=False)
    return directory
