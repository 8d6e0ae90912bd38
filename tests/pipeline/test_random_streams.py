"""Each purpose of a job samples its own rows."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from daskcluster import cluster_table
from daskcluster.cluster import choose_k, verdict
from daskcluster.metrics import silhouette_sampled
from daskcluster.pipeline import clustering, flow

ROW_COUNT = 60_000


def test_samples_overlap_only_by_chance(tmp_path, monkeypatch):
    samples = []

    def record_sample(module, function_name):
        draw_sample = getattr(module, function_name)

        def draw_and_record(*arguments):
            sample = draw_sample(*arguments)
            samples.append((module.__name__, set(sample.matrix[:, 0].tolist())))
            return sample

        monkeypatch.setattr(module, function_name, draw_and_record)

    record_sample(choose_k, "trial_sample")
    record_sample(clustering, "sample_rows")
    record_sample(silhouette_sampled, "sample_clusters")
    record_sample(verdict, "trial_sample")
    record_sample(flow, "pick_examples")
    # The only feature identifies its row.
    values = np.random.default_rng(0).permutation(ROW_COUNT) + 0.5
    pd.DataFrame({"x": values}).to_parquet(tmp_path / "in.parquet")
    settings = {"columns": ["x"], "scale": "none", "fit_sample": 5_000, "report": False}
    cluster_table(tmp_path / "in.parquet", tmp_path / "out", "2..3", **settings)

    assert len(samples) == 6  # The silhouette draws two.
    for (first_name, first), (second_name, second) in combinations(samples, 2):
        low, high = hypergeom(ROW_COUNT, len(first), len(second)).interval(1 - 1e-6)
        assert low <= len(first & second) <= high, (first_name, second_name)
