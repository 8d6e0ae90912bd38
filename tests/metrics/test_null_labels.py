import numpy as np
import pyarrow as pa
import pytest

from daskcluster.metrics.contingency import count_pairs


@pytest.mark.parametrize("chunks", [[], [pa.nulls(3)]])
def test_a_column_of_the_null_type_has_no_pairs(chunks):
    column = pa.chunked_array(chunks, pa.null())
    assert count_pairs(np.zeros(len(column), int), column).counts.shape == (0, 0)
