import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from daskcluster import assign, cluster_table, cluster_text
from jobs.demo import messages

BLOBS = {(0, 0): 900, (20, 0): 700, (0, 20): 500, (20, 20): 300}


@pytest.fixture
def night(tmp_path):
    """Clusters blobs of the given sizes, continuing the newest earlier night."""
    count = iter(range(99))

    def run(blobs, k=None, **settings):
        number = next(count)
        rng = np.random.default_rng(number)
        points = np.vstack([rng.normal(at, 1, (size, 2)) for at, size in blobs.items()])
        source = tmp_path / f"{number}.parquet"
        pq.write_table(pa.table(list(points.T), names=["x", "y"]), source)
        out, previous = tmp_path / f"nights/{number}", tmp_path / "nights/*"
        result = cluster_table(source, out, k or len(blobs), previous=previous, **settings)
        found = result.model.predict(np.array(list(blobs), float))
        return found.tolist(), result.summary

    return run


def without(blobs, place):
    return {at: size for at, size in blobs.items() if at != place}


def test_ids_outlast_changes_of_size_seed_and_scaling(night):
    ids, summary = night(BLOBS)
    assert (ids, summary["ids"]) == ([0, 1, 2, 3], "fresh")
    assert "afresh" in summary["notes"][0]
    ids, summary = night({**BLOBS, (20, 20): 2000}, seed=5, scale="none")
    assert (ids, summary["ids"]) == ([0, 1, 2, 3], "continued")
    drift = summary["drift"]
    assert (drift["new"], drift["gone"], drift["grown"]) == ([], [], [3])
    assert drift["shrunk"] == [0, 1, 2]
    assert drift["relabelled"] == 0


def test_a_retired_id_is_never_used_again(night):
    night(BLOBS)
    ids, summary = night(without(BLOBS, (20, 20)))
    assert (ids, summary["drift"]["gone"], summary["drift"]["merged"]) == ([0, 1, 2], [3], [])
    ids, summary = night({**without(BLOBS, (20, 20)), (60, 0): 5000})
    assert (ids, summary["drift"]["new"], summary["drift"]["split"]) == ([0, 1, 2, 4], [4], [])


def test_one_cluster_goes_and_another_comes_at_the_same_k(night):
    night(BLOBS)
    ids, summary = night({**without(BLOBS, (0, 20)), (50, 50): 400})
    assert (ids, summary["drift"]["new"], summary["drift"]["gone"]) == ([0, 1, 3, 4], [4], [2])


def test_how_far_a_cluster_moved_is_in_the_earlier_space(night):
    night(BLOBS, scale="none")
    _, summary = night({**without(BLOBS, (0, 0)), (3, 0): 900})
    assert summary["drift"]["moved"] == pytest.approx({"0": 3, "1": 0, "2": 0, "3": 0}, abs=0.25)


def test_splits_and_merges(night):
    pair = {(0, 0): 900, (6, 0): 800, (40, 0): 500, (0, 40): 300}
    assert night(pair, k=3, scale="none")[0] == [0, 0, 1, 2]
    ids, summary = night(pair, k=4, scale="none")
    assert (ids, summary["drift"]["split"]) == ([0, 3, 1, 2], [{"from": 0, "into": [0, 3]}])
    ids, summary = night(pair, k=3, scale="none")
    assert (ids, summary["drift"]["merged"]) == ([0, 0, 1, 2], [{"from": [0, 3], "into": 0}])


def test_a_hierarchy_keeps_ids_too(night):
    night(BLOBS)
    assert night({**BLOBS, (20, 20): 2000}, method="ward")[0] == [0, 1, 2, 3]


def test_an_unseen_topic_gets_a_new_id(tmp_path):
    everything = messages()
    first = everything.filter(pc.field("topic") != "billing")
    out, found = tmp_path / "out", []
    for k, table in [(5, first), (6, everything)]:
        pq.write_table(table, tmp_path / "in.parquet")
        result = cluster_text(tmp_path / "in.parquet", out, k, seed=k, previous=out, overwrite=True)
        found.append(pd.read_parquet(out / "labels").set_index("id"))
    before, after = found
    assert (after.cluster[before.index] == before.cluster).mean() > 0.95
    assert (after.cluster[after.topic == "billing"] == 5).mean() > 0.95
    assert (result.summary["drift"]["new"], result.summary["drift"]["split"]) == ([5], [])


def test_assign_reports_a_worse_fit(night, tmp_path):
    night(BLOBS, scale="none")
    wide = np.random.default_rng(0).normal(0, 2, (2, 2000))
    pq.write_table(pa.table(list(wide), names=["X", "y"]), tmp_path / "wide.parquet")
    result = assign(tmp_path / "wide.parquet", tmp_path / "out", model=tmp_path / "nights/*")
    assert result.summary["drift"]["worse_fit"] == pytest.approx(1, abs=0.1)


def test_a_result_of_another_kind_is_refused(night, inbox, tmp_path):
    night(BLOBS)
    with pytest.raises(ValueError, match="result of `table`"):
        cluster_text(inbox, tmp_path / "out", 3, previous=tmp_path / "nights/0")


@pytest.mark.parametrize(
    "gate",
    ["--min-rows 901", "--min-silhouette 0.9", "--max-cluster-share 0.1", "--max-drift 0.01"],
)
def test_a_failed_gate_keeps_the_last_good_result(command, inbox, tmp_path, gate):
    out = tmp_path / "out"
    job = "text", inbox, "-o", out, "--overwrite", "--previous", out
    assert command(*job, "-k", 6, "--min-verdict", "weak", "--max-unassigned", 0)[0] == 0
    good = {path: path.read_bytes() for path in out.rglob("*.*")}
    status, _, stderr = command(*job, "-k", 4, *gate.split())
    assert status == 3
    assert gate.split()[0][2:].replace("-", "_") in stderr
    assert {path: path.read_bytes() for path in out.rglob("*.*")} == good
    rejected = json.loads((tmp_path / "out.rejected/summary.json").read_text())
    assert (rejected["k"], [gate["passed"] for gate in rejected["gates"]]) == (4, [False])
