import errno
import itertools
import os
import resource
import shutil

import numpy as np
import pyarrow as pa
import pytest

from daskcluster.errors import InputError, RunError
from daskcluster.io.latest import find_result
from daskcluster.io.locations import list_files
from daskcluster.io.publish import check_output, publishing
from daskcluster.io.storage import files_under
from daskcluster.io.store import has_state, save_state
from daskcluster.io.writing import write_parquet
from tests.io.crashes import killed_at, publish
from tests.io.reading import saved

OLD = dict.fromkeys(["labels/0", "labels/1", "summary.json"], "old")
NEW = dict.fromkeys(["labels/0", "summary.json"], "new")


def contents(out):
    return {name: (out / name).read_text() for name in files_under(str(out)) if name != "_SUCCESS"}


@pytest.fixture
def out(tmp_path):
    publish(str(tmp_path / "out"), OLD, "old")
    return tmp_path / "out"


def test_overwriting_leaves_nothing_stale_or_stray(out):
    out.chmod(0o700)
    with publishing(str(out), inputs=[], overwrite=True) as stage:
        for name in [*NEW, "labels/.of-a-killed-worker.unfinished"]:
            stage.write(name, b"new")
        assert contents(out) == OLD
    assert contents(out) == NEW
    assert os.listdir(out.parent) == ["out"]
    assert out.stat().st_mode & 0o777 == 0o700


def test_a_link_to_a_result_stays_a_link(out):
    (out.parent / "latest").symlink_to(out)
    publish(str(out.parent / "latest"), NEW, "new")
    assert (out.parent / "latest").is_symlink()
    assert contents(out) == NEW


def test_only_a_result_is_overwritten_and_only_on_request(out, tmp_path):
    with pytest.raises(InputError, match="--overwrite"):
        check_output(str(out), inputs=[], overwrite=False)
    saved(out / "labels/notes.txt", "mine")
    saved(tmp_path / "spark/_SUCCESS", "")
    saved(tmp_path / "file", "mine")
    before = contents(tmp_path)
    for name, cause in (
        ("out", "notes.txt"),
        ("spark", "not part of a result"),
        ("file", "a file"),
    ):
        with pytest.raises(InputError, match=cause):
            publish(str(tmp_path / name), NEW, "new")
    assert contents(tmp_path) == before


def test_a_file_added_during_the_run_is_not_deleted(out):
    with pytest.raises(InputError, match="notes"), publishing(str(out), inputs=[], overwrite=True):
        saved(out / "notes", "mine")
    assert contents(out) == {**OLD, "notes": "mine"}


@pytest.mark.parametrize(
    ("given", "output", "allowed"),
    [
        ("data", "data", False),
        ("data", "data/out", False),
        ("data", ".", False),
        ("data", "link/out", False),
        ("data/*", "data/out", False),
        ("data/**/*.csv", "data/out", False),
        ("data/*.csv", "data/out", True),
        ("data/a.csv", "data/out", True),
        ("data", "data-out", True),
    ],
)
def test_output_may_not_overlap_the_input(tmp_path, given, output, allowed):
    saved(tmp_path / "data/a.csv", "")
    (tmp_path / "link").symlink_to(tmp_path / "data")
    inputs = list_files([str(tmp_path / given)], None)
    if allowed:
        check_output(str(tmp_path / output), inputs=inputs, overwrite=True)
    else:
        with pytest.raises(InputError, match="the input"):
            check_output(str(tmp_path / output), inputs=inputs, overwrite=True)


def test_a_second_run_is_refused_while_the_first_lives(out):
    with publishing(str(out), inputs=[], overwrite=True) as stage:
        stage.write("summary.json", b"first")
        with pytest.raises(InputError, match="Another run"):
            publish(str(out), NEW, "new")
    assert contents(out) == {"summary.json": "first"}


def test_a_checkpoint_outlives_an_interrupt_but_not_a_success(out):
    def interrupted():
        with publishing(str(out), inputs=[], overwrite=True) as stage:
            stage.write("labels/0", b"new")
            save_state(stage.checkpoint_url, {"passes": 3})
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert contents(out) == OLD
    assert files_under(str(out.parent / ".out.daskcluster")) == ["checkpoint/state.json"]
    with publishing(str(out), inputs=[], overwrite=True) as stage:
        assert has_state(stage.checkpoint_url)
    assert os.listdir(out.parent) == ["out"]


def test_a_rejection_replaces_only_an_earlier_rejection(out):
    saved(out.parent / "out.rejected/mine", "mine")
    for text in (b"first", b"second"):
        with publishing(str(out), inputs=[], overwrite=True) as stage:
            stage.write("summary.json", text)
            kept = stage.reject(["summary.json"])
    assert contents(out.parent / kept)["summary.json"] == "second"
    assert sorted(os.listdir(out.parent)) == ["out", "out.rejected", "out.rejected_"]
    assert contents(out.parent / "out.rejected") == {"mine": "mine"}


def test_running_out_of_room_is_clear_and_harmless(out):
    table = pa.table({"x": np.random.default_rng(0).random(100_000)})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def run():
        with publishing(str(out), inputs=[], overwrite=True) as stage:
            resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
            try:
                write_parquet(table, stage.url("labels/0"))
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    with pytest.raises(RunError, match="disk is full"):
        run()
    assert contents(out) == OLD
    assert os.listdir(out.parent) == ["out"]


def test_a_swap_that_fails_is_undone(out, monkeypatch):
    rename = os.rename

    def refuse_the_new_result(source, target):
        if target == str(out) and not source.endswith("previous"):
            raise OSError(errno.ENOSPC, "No space left on device")
        rename(source, target)

    monkeypatch.setattr(os, "rename", refuse_the_new_result)
    with pytest.raises(RunError, match="disk is full"):
        publish(str(out), NEW, "new")
    assert contents(out) == OLD


@pytest.mark.parametrize("looked_for", ["out", "o*"])
def test_a_kill_at_any_step_leaves_one_whole_result(out, looked_for):
    seen = set()
    for step in itertools.count():
        if not killed_at(step, publish, str(out), NEW, "new"):
            break
        was_there = out.exists()
        assert find_result(str(out.parent / looked_for)) == str(out)
        assert contents(out) in (OLD, NEW)
        seen.add((was_there, contents(out) == OLD))
        publish(str(out), OLD, "old")
        assert os.listdir(out.parent) == ["out"]
    assert seen == {(True, True), (False, True), (True, False)}


def test_a_glob_finds_the_last_to_finish(tmp_path):
    assert find_result(str(tmp_path / "night-*")) is None
    for name in ("night-2", "night-1"):
        publish(str(tmp_path / name), NEW, "new")
    shutil.copytree(tmp_path / "night-2", tmp_path / "night-3", copy_function=shutil.copy)
    saved(tmp_path / "night-4/summary.json", "unfinished")
    assert find_result(str(tmp_path / "night-*")) == str(tmp_path / "night-1")
    assert find_result(str(tmp_path / "night-4")) is None


@pytest.mark.parametrize("has_earlier_result", [False, True])
def test_a_result_is_on_disk_before_it_appears(tmp_path, monkeypatch, has_earlier_result):
    out, was_visible = tmp_path / "out", {}
    if has_earlier_result:
        publish(str(out), ["labels/part"], "old")

    def record_fsync(descriptor):
        is_visible = out.exists() and (out / "labels/part").read_text() == "new"
        was_visible[os.fstat(descriptor).st_ino] = is_visible

    monkeypatch.setattr(os, "fsync", record_fsync)
    publish(str(out), ["labels/part"], "new")
    assert not any(was_visible[path.stat().st_ino] for path in [out, *out.rglob("*")])
    assert was_visible[tmp_path.stat().st_ino]  # The rename itself.


def test_the_drive_cache_is_flushed_where_fsync_does_not(tmp_path, monkeypatch):
    commands = {}
    monkeypatch.setattr("fcntl.F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(
        "fcntl.fcntl", lambda fd, name: commands.update({os.fstat(fd).st_ino: name})
    )
    publish(str(tmp_path / "out"), ["labels/part"], "new")
    assert commands[(tmp_path / "out/labels/part").stat().st_ino] == 51
