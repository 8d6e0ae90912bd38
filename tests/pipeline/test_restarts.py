import json
import signal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from daskcluster import assign, cluster_table, cluster_text
from daskcluster.cluster.lloyd import Lloyd
from daskcluster.pipeline import flow
from daskcluster.pipeline.checkpoints import Checkpoints
from tests import kills


@pytest.fixture(params=["disk", "s3"])
def root(request, tmp_path):
    return request.getfixturevalue("s3_bucket") if request.param == "s3" else str(tmp_path)


@pytest.mark.parametrize("trial", [kills.kill_runs, kills.kill_appends])
def test_kills_lose_and_double_nothing(trial, tmp_path, root):
    assert trial(tmp_path, root, kills=2) > 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_staging_files(inbox, tmp_path, number):
    words = "text", inbox, "-k", 6, "-o", tmp_path / "out", "--block-size", "1kB"
    with kills.start(*words) as process:
        assert any("features" in line for line in process.stderr)
        process.send_signal(number)
        assert "Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode == 128 + number
    assert list(tmp_path.iterdir()) == [inbox]


class PowerCutError(Exception):
    pass


@pytest.fixture
def interrupted(tmp_path, monkeypatch):
    """A job of many passes that stopped just after a checkpoint."""
    points = np.random.default_rng(0).uniform(size=(3, 30_000))
    pq.write_table(pa.table(list(points), names=[*"xyz"]), tmp_path / "in.parquet")
    cluster_table(tmp_path / "in.parquet", tmp_path / "earlier", 2)
    job = {"input": tmp_path / "in.parquet", "k": 40, "previous": tmp_path / "earlier"}
    save = Checkpoints.save
    monkeypatch.setattr("daskcluster.cluster.lloyd.CHAIN_LENGTH", 3)

    def save_and_stop(self, checkpoint):
        if checkpoint.passes:
            save(self, checkpoint)
            raise PowerCutError

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoints, "save", save_and_stop)
        with pytest.raises(PowerCutError):
            cluster_table(**job, output=tmp_path / "out")
    return job


def test_a_rerun_resumes_and_gives_the_same_result(interrupted, tmp_path, monkeypatch):
    unbroken = cluster_table(**interrupted, output=tmp_path / "unbroken")
    starts, begin = [], Lloyd.__init__

    def recording(self, rows, metric, start, *more, **options):
        starts.append(start.passes)
        begin(self, rows, metric, start, *more, **options)

    monkeypatch.setattr(Lloyd, "__init__", recording)
    resumed = cluster_table(**interrupted, output=tmp_path / "out", workers=1)
    assert starts[0] == resumed.summary["resumed_at_pass"] > 0
    assert resumed.summary["passes"] == unbroken.summary["passes"]
    assert resumed.labels().equals(unbroken.labels())
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("change", ["seed", "input", "build"])
def test_a_changed_job_starts_again(interrupted, tmp_path, monkeypatch, change):
    if change == "build":
        monkeypatch.setattr("daskcluster.pipeline.checkpoints.build", lambda: "another")
    if change == "input":
        pq.write_table(pq.read_table(tmp_path / "in.parquet")[::-1], tmp_path / "in.parquet")
    result = cluster_table(**interrupted, output=tmp_path / "out", seed=int(change == "seed"))
    assert "resumed_at_pass" not in result.summary


def during_the_run(monkeypatch, action):
    """Call `action` after the features are read and before the labels are written."""
    find_clusters = flow.find_clusters
    monkeypatch.setattr(flow, "find_clusters", lambda *a: (action(), find_clusters(*a))[1])


def test_input_that_changes_during_a_run_is_an_error(inbox, tmp_path, monkeypatch):
    during_the_run(monkeypatch, lambda: pq.write_table(pq.read_table(inbox)[::-1], inbox))
    with pytest.raises(ValueError, match="changed"):
        cluster_text(inbox, tmp_path / "out", 6)
    assert not (tmp_path / "out").exists()


def test_a_second_run_is_refused_while_the_first_lives(inbox, tmp_path, monkeypatch):
    statuses = []
    words = "text", inbox, "-k", 2, "-o", tmp_path / "out", "--overwrite", "--log-format", "json"

    def second_run():
        with kills.start(*words) as process:
            lines = [json.loads(line) for line in process.stderr]
        statuses.append((process.returncode, "Another run is writing" in str(lines[-1])))

    during_the_run(monkeypatch, second_run)
    assert cluster_text(inbox, tmp_path / "out", 6).summary["k"] == 6
    assert statuses == [(2, True)]


def test_append_refuses_a_changed_file_and_unrelated_ids(inbox, tmp_path):
    for k in (5, 6):
        cluster_text(inbox, tmp_path / f"model-{k}", k, seed=k, max_df=k / 20)
    job = {"input": inbox, "output": tmp_path / "out", "append": True}
    assign(**job, model=tmp_path / "model-5")
    with pytest.raises(ValueError, match="another line of runs"):
        assign(**job, model=tmp_path / "model-6")
    pq.write_table(pq.read_table(inbox)[:10], inbox)
    with pytest.raises(ValueError, match=r"changed.*inbox\.parquet"):
        assign(**job, model=tmp_path / "model-5")
    assert len(pd.read_parquet(tmp_path / "out/labels")) == 900


def test_nights_on_s3(inbox, s3_bucket):
    import fsspec

    with fsspec.open(source := f"{s3_bucket}/in/inbox.parquet", "wb") as file:
        file.write(inbox.read_bytes())
    nights = [
        cluster_text(source, f"{s3_bucket}/nights/{n}", 6, seed=n, previous=f"{s3_bucket}/nights/*")
        for n in range(2)
    ]
    assert [night.summary["ids"] for night in nights] == ["fresh", "continued"]
    again = assign(source, f"{s3_bucket}/again", model=f"{s3_bucket}/nights/*")
    assert again.labels(["cluster"]).equals(nights[0].labels(["cluster"]))
    with pytest.raises(ValueError, match="dated"):
        cluster_text(source, f"{s3_bucket}/nights/0", 6, overwrite=True)
