import datetime
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from daskcluster.pipeline.job_file import read_job
from daskcluster.pipeline.settings import TextSettings
from jobs.demo import SENTENCES, messages

JOBS = Path(__file__).parents[2] / "jobs"
DAY = datetime.date(2030, 2, 3)
SIMPLE = 'command = "text"\ninput = "inbox.parquet"\noutput = "out"\nk = 6\n'


def job_in(folder, text):
    (folder / "job.toml").write_text(text)
    return folder / "job.toml"


def test_a_job_file_fills_the_same_settings_as_flags(tmp_path, monkeypatch):
    monkeypatch.setenv("BUCKET", "s3://lake")
    job = job_in(
        tmp_path,
        '\ufeffcommand = "text"\r\ninput = ["in/{date:%Y/%m}", "${BUCKET}/x"]\r\n'
        'output = "../out/{date}"\r\nk = 6\r\nmin-df = 0.5\r\nstop_words = "german"\r\n',
    )
    settings = read_job(job, DAY, ["k=2..9", "stem=true", 'keep=["a,b"]', "truth=007"])
    assert settings == TextSettings(
        input=[tmp_path / "in/2030/02", "s3://lake/x"],
        output=tmp_path.parent / "out/2030-02-03",
        k=range(2, 10),
        min_df=0.5,
        stop_words="german",
        stem=True,
        keep=["a,b"],
        truth="007",
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SIMPLE + "max_feature = 9", "Did you mean 'max_features'"),
        (SIMPLE + 'previous = "${NOT_SET_ANYWHERE}/x"', "NOT_SET_ANYWHERE"),
        (SIMPLE + 'previous = "out/{Date}"', r"\{Date\}, which stands for nothing"),
        (SIMPLE + 'previous = "$RESULTS/*"', r"\$RESULTS, which stands for nothing"),
        (SIMPLE + "[gates]\nmin_rows = 5", r"table \[gates\]"),
        (SIMPLE + "format_version = 2", "Upgrade"),
        (SIMPLE + "k = 7", "TOML"),
        (SIMPLE.replace('"text"', '"txt"'), "Did you mean 'text'"),
        (SIMPLE.replace('output = "out"', ""), "'output' is missing"),
    ],
)
def test_a_bad_job_is_refused(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read_job(job_in(tmp_path, text), DAY)


def test_a_dry_run_prints_the_plan_and_writes_nothing(command, inbox, tmp_path):
    job = job_in(tmp_path, SIMPLE)
    status, stdout, _ = command("run", job, "--dry-run", "--json")
    plan = json.loads(stdout)["plan"]
    assert (status, plan["rows"]) == (0, 900)
    assert plan["estimated_memory_bytes"] > 0
    assert sorted(tmp_path.iterdir()) == [inbox, job]
    assert command("run", job, "--dry-run", "--set", "column=nope")[0] == 2


@pytest.fixture
def data(tmp_path, monkeypatch, inbox):
    """The inputs that the ready-made jobs expect."""
    monkeypatch.setenv("DATA", str(folder := tmp_path / "data"))
    monkeypatch.setenv("RESULTS", str(tmp_path / "results"))
    rng = np.random.default_rng(0)
    (folder / "documents").mkdir(parents=True)
    shutil.copy(inbox, folder / "documents/monday.parquet")
    table = messages()
    topics = [list(SENTENCES).index(topic) for topic in table["topic"].to_pylist()]
    vectors = rng.normal(size=(6, 32))[topics] + rng.normal(0, 0.3, (900, 32))
    table = table.append_column("embedding", pa.array(list(vectors)))
    pq.write_table(table, folder / "embeddings.parquet")
    habits = rng.normal(np.repeat([[2, 50, 90], [9, 400, 20], [30, 90, 5]], 100, axis=0), 1)
    customers = pd.DataFrame(habits, columns=["orders", "spend", "days_since_order"])
    customers.assign(region=rng.choice(["north", "south"], 300)).to_csv(folder / "customers.csv")
    (folder / "photos").mkdir()
    Image.fromarray(rng.integers(0, 256, (32, 32, 3), np.uint8)).save(folder / "photos/noise.png")
    return folder


def summary_of(command, name, *flags):
    status, stdout, stderr = command("run", JOBS / f"{name}.toml", "--json", *flags)
    assert status == 0, stderr
    return json.loads(stdout)


@pytest.mark.parametrize(
    ("name", "k"),
    [("customer-segments", 3), ("embeddings", 6), ("image-palette", 8), ("evaluate-k", 6)],
)
def test_ready_made_job(command, data, name, k):
    summary = summary_of(command, name)
    assert (summary["k"], summary["unassigned"]) == (k, {})


def test_the_nightly_and_daily_jobs_over_two_days(command, data, tmp_path):
    assert "afresh" in summary_of(command, "nightly-corpus", "--dry-run")["plan"]["earlier_model"]
    assert summary_of(command, "nightly-corpus", "--date", "2030-02-03")["ids"] == "fresh"
    assert summary_of(command, "daily-assignment")["rows"] == 900
    pq.write_table(messages(200, seed=1), data / "documents/tuesday.parquet")
    assert summary_of(command, "nightly-corpus", "--date", "2030-02-04")["drift"]["new"] == []
    newest = str(tmp_path / "results/topics/2030-02-04/model")
    assert summary_of(command, "daily-assignment", "--dry-run")["plan"]["earlier_model"] == newest
    summary = summary_of(command, "daily-assignment")
    assert (summary["rows"], summary["earlier_model"]) == (200, newest)
    assert summary_of(command, "daily-assignment")["appended"] == {
        "files": 0,
        "earlier_files": 2,
        "total_rows": 1100,
    }
    nightly = pd.read_parquet(tmp_path / "results/topics/2030-02-04/labels")
    daily = pd.read_parquet(tmp_path / "results/labelled/labels")
    assert (nightly.cluster == daily.cluster).mean() > 0.98


def test_small_and_empty_days_are_labelled_once_and_are_no_drift(command, data, tmp_path):
    summary_of(command, "nightly-corpus")
    summary_of(command, "daily-assignment")
    for rows in (0, 8):
        pq.write_table(messages(8, seed=1)[:rows], data / f"documents/{rows}-rows.parquet")
        summary = summary_of(command, "daily-assignment", "--set", "max_drift=0.2")
        assert (summary["rows"], summary["appended"]["files"]) == (rows, 1)
        assert summary_of(command, "daily-assignment")["appended"]["files"] == 0
    assert summary["drift"]["share_shift"] > 0.2
    assert len(pd.read_parquet(tmp_path / "results/labelled/labels")) == 908
    table = messages()
    pq.write_table(table.sort_by("topic")[:100], data / "documents/one-topic.parquet")
    assert command("run", JOBS / "daily-assignment.toml", "--set", "max_drift=0.2")[0] == 3


def test_a_dry_run_finds_a_column_that_cannot_be_appended(command, data):
    summary_of(command, "nightly-corpus")
    summary_of(command, "daily-assignment")
    pq.write_table(messages(2).set_column(0, "id", [[[1], [2]]]), data / "documents/lists.parquet")
    status, _, stderr = command("run", JOBS / "daily-assignment.toml", "--dry-run")
    assert (status, "Column 'id'" in stderr) == (2, True)
