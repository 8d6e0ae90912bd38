"""Which earlier run a job continues, and what its drift gate measures."""

import json
import runpy
import shutil
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from daskcluster import assign, cluster_table, cluster_text, load_result
from daskcluster.errors import GateError, InputError
from jobs.demo import messages

JOB = """command = "table"
input = "points.parquet"
output = "nights/{date:%d.%m.%y}"
previous = "nights/*"
columns = ["x", "y"]
report = false
k = 3
"""


def write_points(models, path, missing_count=0, extra_centre=None):
    frame = pd.read_parquet(models / "points.parquet", columns=["x", "y"])
    frame.loc[np.random.default_rng(0).permutation(len(frame))[:missing_count], "x"] = np.nan
    if extra_centre:
        frame = pd.concat([frame, frame[:40] + list(extra_centre)], ignore_index=True)
    frame.to_parquet(path)
    return path


@pytest.mark.parametrize("missing_count", [90, 180])
def test_unassigned_rows_are_drift(models, tmp_path, missing_count):
    source = write_points(models, tmp_path / "in.parquet", missing_count)
    with pytest.raises(GateError, match="max_drift"):
        assign(source, tmp_path / "out", models / "table", max_drift=0.3)
    drift = json.loads((tmp_path / "out.rejected/summary.json").read_text())["drift"]
    assert drift["amount"] == drift["unassigned"] == missing_count / 180


def test_as_many_unassigned_rows_as_in_the_fit_are_no_drift(models, tmp_path):
    source = write_points(models, tmp_path / "in.parquet", 60)
    cluster_table(source, tmp_path / "fit", 3, report=False)
    options = {"max_drift": 0.01, "report": False}
    assert assign(source, tmp_path / "a", tmp_path / "fit/model", **options).summary["gates"]
    assert cluster_table(source, tmp_path / "b", 3, previous=tmp_path / "fit", **options)


def test_rows_that_only_the_earlier_model_cannot_assign_are_drift(models, tmp_path):
    texts = [*messages(120)["text"].to_pylist(), *["zyx wvu tsr", "zyx wvu qpo"] * 60]
    pd.DataFrame({"text": texts}).to_parquet(source := tmp_path / "in.parquet")
    result = cluster_text(source, tmp_path / "out", 4, previous=models / "text", report=False)
    assert result.summary["unassigned"] == {}
    assert result.summary["drift"]["unassigned"] == pytest.approx(0.5)


@pytest.mark.parametrize("store", ["disk", "s3"])
def test_a_glob_in_a_missing_directory_is_refused(models, tmp_path, store, request):
    root = request.getfixturevalue("s3_bucket") if store == "s3" else tmp_path
    job = {"input": models / "points.parquet", "k": 3, "columns": ["x", "y"], "report": False}
    with pytest.raises(InputError, match="nihgts does not exist"):
        cluster_table(**job, output=f"{root}/nights/1", previous=f"{root}/nihgts/*")
    cluster_table(**job, output=f"{root}/nights/1", previous=f"{root}/nights/*")


def test_max_drift_is_not_evaluated_without_an_earlier_result(models, tmp_path, command):
    job = "table", models / "points.parquet", "--columns", "x,y", "-k", 3, "-o", tmp_path / "out"
    status, stdout, _ = command(*job, "--previous", tmp_path / "night-*", "--max-drift", 0.1)
    assert (status, "not evaluated" in stdout) == (0, True)
    gates = load_result(tmp_path / "out").summary["gates"]
    assert gates == [{"gate": "max_drift", "limit": 0.1, "value": None, "passed": None}]


@pytest.fixture
def run_night(models, tmp_path, command):
    (tmp_path / "job.toml").write_text(JOB)

    def run(date, *flags, extra_centre=None):
        write_points(models, tmp_path / "points.parquet", extra_centre=extra_centre)
        k = f"k={4 if extra_centre else 3}"
        arguments = "run", tmp_path / "job.toml", "--date", date, "--json", "--set", k
        status, stdout, stderr = command(*arguments, *flags)
        return json.loads(stdout) if status == 0 else stderr

    return run


@pytest.mark.parametrize("is_model_deleted", [False, True])
def test_a_backfill_is_not_continued_and_its_ids_are_not_reused(
    run_night, tmp_path, is_model_deleted
):
    run_night("2030-02-01")
    assert run_night("2030-01-15", extra_centre=(60, 60))["drift"]["new"] == [3]
    if is_model_deleted:
        shutil.rmtree(tmp_path / "nights/15.01.30/model")
    summary = run_night("2030-02-02", extra_centre=(-60, -60))
    assert summary["earlier_model"] == str(tmp_path / "nights/01.02.30/model")
    assert (summary["drift"]["new"], summary["drift"]["gone"]) == ([4], [])


@pytest.mark.parametrize("pattern", ["{}-{}-{}", "run_{}{}{}", "year={}/month={}/day={}"])
def test_a_date_in_the_path_orders_runs_that_have_no_other(models, tmp_path, pattern):
    latest, backfill = (tmp_path / pattern.format(2020, month, "05") for month in ("11", "02"))
    for output in (latest, backfill):
        assign(models / "points.parquet", output, models / "table", report=False)
    assert load_result(tmp_path / pattern.format(*"***")).path == str(latest)


def test_an_undated_result_is_continued_only_until_a_later_run(run_night, models, tmp_path):
    run_night("2020-02-01")
    options = {"columns": ["x", "y"], "previous": tmp_path / "nights/*", "report": False}
    cluster_table(models / "points.parquet", tmp_path / "nights/manual", 3, **options)
    dates = ["2020-01-15", "2020-02-02", "2020-02-03"]
    actual = [Path(run_night(date)["earlier_model"]).parent.name for date in dates]
    assert actual == ["manual", "manual", "02.02.20"]


def test_a_backfill_does_not_follow_a_run_that_used_the_default_date(run_night, tmp_path, command):
    run_night("2020-02-01")
    assert command("run", tmp_path / "job.toml", "--set", "output=nights/default")[0] == 0
    run_night("2020-02-02")
    assert load_result(tmp_path / "nights/*").path == str(tmp_path / "nights/default")


def test_an_undated_result_is_finished_if_its_path_depends_on_the_date(run_night, models, tmp_path):
    for name in ("01.02.20", "fixed"):
        shutil.copytree(models / "table", tmp_path / "nights" / name)
    assert run_night("2020-02-01", "--skip-finished") == load_result(models / "table").summary
    assert "--overwrite" in run_night(
        "2020-02-01", "--set", "output=nights/fixed", "--skip-finished"
    )


def test_only_the_same_date_counts_as_finished(run_night):
    undated = "--set", "output=nights/only"
    first = run_night("2030-02-01", *undated)
    assert run_night("2030-02-01", *undated, "--skip-finished")["seconds"] == first["seconds"]
    assert "--overwrite" in run_night("2030-02-02", *undated, "--skip-finished")


def test_an_airflow_retry_goes_on_after_the_result_was_published(
    run_night, tmp_path, command, monkeypatch
):
    def run_in_process(arguments, check):
        return subprocess.CompletedProcess(arguments, command(*arguments[1:])[0])

    sdk = types.SimpleNamespace(
        task=lambda **_: lambda function: function, dag=lambda **_: lambda _: list
    )
    exceptions = types.SimpleNamespace(AirflowFailException=RuntimeError)
    monkeypatch.setitem(sys.modules, "airflow.sdk", sdk)
    monkeypatch.setitem(sys.modules, "airflow.sdk.exceptions", exceptions)
    monkeypatch.setenv("DASKCLUSTER_JOBS", str(tmp_path))
    run_job = runpy.run_path(Path(__file__).parents[2] / "deploy/airflow_dag.py")["run_job"]
    published = run_night("2030-02-01")
    monkeypatch.setattr(subprocess, "run", run_in_process)
    run_job("job.toml", types.SimpleNamespace(logical_date=pd.Timestamp("2030-02-01")))
    assert load_result(tmp_path / "nights/*").summary == published
