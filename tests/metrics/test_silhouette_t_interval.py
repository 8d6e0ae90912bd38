"""The silhouette's interval uses Student's t at any degrees of freedom."""

import numpy as np
import pytest
from scipy.stats import t as student_t

from daskcluster.metrics.silhouette_sampled import _SKEW_MARGIN, _reach


@pytest.mark.parametrize("degrees_of_freedom", [1, 2, 3, 7.5, 30, 499, 500, 10**6])
def test_half_width_is_the_t_quantile_times_the_standard_error(degrees_of_freedom):
    actual = _reach(np.array([0.04]), np.array([degrees_of_freedom])) / _SKEW_MARGIN
    _, expected = student_t.interval(0.95, degrees_of_freedom, scale=0.2)
    assert expected * (1 - 1e-9) <= actual <= expected * 1.003
