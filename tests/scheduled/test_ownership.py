"""A run deletes and overwrites only its own files, whoever else was killed or is still writing."""

import json
import os

import pytest

from daskcluster.errors import InputError, RunError
from daskcluster.io import commit, locks
from daskcluster.io.append import appending
from daskcluster.io.latest import find_result
from daskcluster.io.publish import check_output, publishing
from daskcluster.io.storage import files_under, read_bytes, write_bytes
from daskcluster.io.tables import list_table_files
from tests.io.crashes import append, killed_at, publish, save
from tests.io.reading import saved

PARTS = ["labels/part-00000.parquet", "labels/part-00001.parquet"]


@pytest.mark.parametrize("path_filter", ["labels/", "_JOURNAL", "out/labels/", "out/_SUCCESS"])
def test_a_killed_run_gives_no_right_to_other_files(s3_bucket, path_filter):
    out = f"{s3_bucket}/out"
    assert killed_at(0, publish, out, PARTS, "killed", path_filter=path_filter)
    check_output(out, inputs=[], overwrite=False)
    assert find_result(f"{out}/*/*") is None
    publish(f"{out}/2030-01-31", PARTS, "dated")
    for name in ("notes.txt", "summary.json", "labels/part-00007.parquet"):
        write_bytes(f"{out}/{name}", b"mine")
    expected = set(files_under(out, ["_unfinished"])) - set(PARTS)
    with pytest.raises(InputError, match="not part of a result"):
        publish(out, PARTS, "rerun")
    assert set(files_under(out)) == expected


def test_a_rejection_spares_files_that_were_added_to_the_last(tmp_path):
    for names in (["summary.json", "report.html"], ["summary.json"]):
        with publishing(str(tmp_path / "out"), inputs=[], overwrite=True) as stage:
            for name in names:
                stage.write(name, b"rejected")
            stage.reject(names)
        if "report.html" in names:
            saved(tmp_path / "out.rejected/notes.txt", "mine")
    assert files_under(f"{tmp_path}/out.rejected") == ["_REJECTED", "notes.txt", "summary.json"]


def test_an_append_spares_files_beside_the_model(tmp_path):
    inputs = list_table_files([str(saved(tmp_path / "a.csv", "id\n1\n"))])
    append(str(tmp_path / "out"), str(tmp_path / "a.csv"))
    saved(tmp_path / "out/model/notes.json", "mine")
    with appending(str(tmp_path / "out"), inputs) as log:
        save(log.url("model"), 1)
    assert (tmp_path / "out/model/notes.json").read_text() == "mine"


def test_a_link_in_a_result_is_a_file_of_the_user(tmp_path):
    publish(str(tmp_path / "out"), PARTS, "old")
    (tmp_path / "out/link").symlink_to(tmp_path / "unmounted")
    with pytest.raises(InputError, match="'link'"):
        publish(str(tmp_path / "out"), PARTS, "new")


@pytest.fixture(params=["s3", "disk with host-local flock"])
def out(request, tmp_path, monkeypatch):
    monkeypatch.setattr("fcntl.flock", lambda *_: None)
    monkeypatch.setattr(locks, "HEARTBEAT_SECONDS", 0.1)
    return f"{request.getfixturevalue('s3_bucket') if request.param == 's3' else tmp_path}/out"


def test_a_live_run_excludes_another_without_flock(out):
    with publishing(out, inputs=[], overwrite=True) as stage:
        stage.write(PARTS[0], b"first")
        with pytest.raises(InputError, match="Another run"):
            publish(out, PARTS, "second")
    assert files_under(out) == ["_SUCCESS", PARTS[0]]


def take_over(out, monkeypatch):
    """Publish as a run that has seen no heartbeat from the holder of the lease."""
    with monkeypatch.context() as patch:
        patch.setattr(locks, "SILENT_BEATS", 0)
        publish(out, PARTS[:1], "winner")


def assert_winner_is_intact(out):
    assert files_under(out, ["_unfinished"]) == ["_SUCCESS", PARTS[0]]
    assert read_bytes(f"{out}/{PARTS[0]}") == b"winner"
    assert json.loads(read_bytes(f"{out}/_SUCCESS"))["files"] == PARTS[:1]


def test_late_workers_of_a_run_that_lost_its_lease_change_nothing(out, monkeypatch):
    def run_loser():
        with publishing(out, inputs=[], overwrite=True) as stage:
            take_over(out, monkeypatch)
            for name in PARTS:
                stage.write(name, b"loser")

    with pytest.raises(RunError, match="lost its lock"):
        run_loser()
    assert_winner_is_intact(out)


def test_a_run_that_loses_its_lease_while_it_commits_changes_nothing(s3_bucket, monkeypatch):
    out, apply_phases = f"{s3_bucket}/out", commit._apply_phases

    def suspend_then_apply(*arguments):
        monkeypatch.setattr(commit, "_apply_phases", apply_phases)
        take_over(out, monkeypatch)
        apply_phases(*arguments)

    monkeypatch.setattr(commit, "_apply_phases", suspend_then_apply)
    with pytest.raises(RunError, match="lost its lock"):
        publish(out, PARTS, "loser")
    assert_winner_is_intact(out)


def test_a_killed_container_does_not_delay_the_next(tmp_path, monkeypatch):
    holder = {**locks._this_process(), "host": "another container", "run": "killed"}
    saved(tmp_path / ".out.daskcluster/lock-1", json.dumps(holder))
    monkeypatch.setattr("time.sleep", lambda _: pytest.fail("waited for a heartbeat"))
    publish(str(tmp_path / "out"), PARTS, "new")
    assert os.listdir(tmp_path) == ["out"]
