"""What a job sends and holds on a cluster."""

import os
import pickle
import warnings

import dask
import numpy as np
import pyarrow.parquet as pq
import pytest

from daskcluster import cluster_text
from daskcluster.engine.blocks import Blocks, add_up
from jobs.demo import messages
from tests.scale.meters import metered


def test_a_large_model_travels_once_per_worker_and_without_a_warning(client):
    model = np.ones(2_000_000)
    with metered(client) as spent, warnings.catch_warnings(action="error"):
        total = Blocks.of(range(40), client).map(lambda at, all_: all_[at], model).reduce(add_up)
    assert total == 40
    assert spent["moved_bytes"] < 1.5 * model.nbytes  # The other worker has it from the scheduler.


def test_items_are_held_apart(client):
    parts = Blocks.of(range(3), client).map(lambda at: (np.full(10**5, at), at, 1))
    (large, small), count = parts.hold_items_and_reduce(2, add_up)
    assert (count, small.gather(), large.map(np.max).gather()) == (3, [0, 1, 2], [0, 1, 2])
    sizes = client.nbytes(summary=False)
    assert max(sizes[future.key] for future in small.nodes) < 100
    assert min(sizes[future.key] for future in large.nodes) >= 8 * 10**5


def test_whatever_a_text_job_holds_reports_its_true_size(client, tmp_path, monkeypatch):
    ratios, held = [], Blocks._held

    def measuring(self, results):
        if self.client:
            value = results[0].result()
            stated = client.nbytes(summary=False)[results[0].key]
            if (true := len(pickle.dumps(value))) > 5000:
                ratios.append(stated / true)
        return held(self, results)

    monkeypatch.setattr(Blocks, "_held", measuring)
    pq.write_table(messages(6000), tmp_path / "in.parquet")
    cluster_text(tmp_path / "in.parquet", tmp_path / "out", 6, block_size="500kB", report=False)
    assert len(ratios) >= 5
    assert 0.8 < min(ratios) <= max(ratios) < 1.5


def test_a_commands_graphs_would_stay_small_at_10000_blocks(client, tmp_path):
    blocks = 100
    pq.write_table(table := messages(5000), tmp_path / "in.parquet", row_group_size=50)
    share = {"distributed.admin.large-graph-warning-threshold": 10**7 * blocks // 10_000}
    settings = {"block_size": table.nbytes // blocks, "report": False, "max_iter": 2}
    with dask.config.set(share), warnings.catch_warnings():
        warnings.filterwarnings("error", "Sending large graph")
        cluster_text(tmp_path / "in.parquet", tmp_path / "out", 6, **settings)
    assert len(os.listdir(tmp_path / "out/labels")) == blocks


@pytest.mark.parametrize("name", ["a", "abc"])  # Its length shifts the bytes after it.
def test_arrays_are_aligned_wherever_they_travel(client, name):
    def looked_at(block, shared):
        return name, np.ones(1000), block[1].flags.aligned and shared["large"].flags.aligned

    def merge(parts):
        return name, np.ones(1000), all(ok and array.flags.aligned for _, array, ok in parts)

    sent = Blocks(client.scatter([(name, np.full(1000, at / 2)) for at in range(8)]), client=client)
    _, array, ok = sent.map(looked_at, {name: 0, "large": np.ones(200_000)}).reduce(merge)
    assert ok
    assert array.flags.aligned
