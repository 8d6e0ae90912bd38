import errno
import os

import pytest

from daskcluster.errors import InputError, RunError
from daskcluster.io import failures
from daskcluster.io.locations import list_files, redact
from daskcluster.io.tables import list_table_files
from tests.io.reading import saved


def names(files):
    return [file.relative for file in files]


def test_order_is_natural_within_each_input_and_files_come_once(tmp_path):
    for name in ("b/part-10.csv", "b/part-2.CSV", "a/1.csv", "b/notes.txt"):
        saved(tmp_path / name, "")
    inputs = [tmp_path / "b", tmp_path / "*/1.csv", tmp_path / "b/part-10.csv"]
    found = list_files(list(map(str, inputs)), [".csv"])
    assert names(found) == ["part-2.CSV", "part-10.csv", "a/1.csv"]


@pytest.mark.parametrize("pattern", ["", "*", "**"])
def test_bookkeeping_is_skipped(tmp_path, pattern):
    junk = ["_SUCCESS", "_metadata", ".a.crc", "_temporary/0/a.parquet", ".git/x", "~$a.csv"]
    for name in [*junk, "_DSC1.jpg", "_day=1/a.parquet"]:
        saved(tmp_path / name, "")
    assert names(list_files([str(tmp_path / pattern)], None)) == ["_DSC1.jpg", "_day=1/a.parquet"]


def test_brackets_in_a_real_name_are_no_glob_and_link_loops_end(tmp_path):
    folder = tmp_path / "data [1]"
    saved(folder / "a.csv", "")
    (folder / "loop").symlink_to(folder)
    assert names(list_files([str(folder)], None)) == ["a.csv"]


def test_an_earlier_result_means_its_labels(tmp_path):
    for name in ("_SUCCESS", "summary.json", "clusters.parquet", "labels/part-0.parquet"):
        saved(tmp_path / name, "")
    assert names(list_table_files([str(tmp_path)])) == ["labels/part-0.parquet"]


def test_notes_beside_data_are_left_out_but_other_data_is_not(tmp_path):
    for name in ("a.parquet", "README.md", "schema.json", "plot.png"):
        saved(tmp_path / name, "")
    assert names(list_table_files([str(tmp_path)])) == ["a.parquet"]
    saved(tmp_path / "b.csv", "")
    with pytest.raises(InputError, match=r"mixes formats.*a\.parquet.*b\.csv"):
        list_table_files([str(tmp_path)])


def test_refusals(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    causes = {"gone": "does not exist", "*.csv": "no files", "pipe": "pipe or"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            list_files([str(tmp_path / name)], None)
    with pytest.raises(InputError, match="Check the start of the URL"):
        list_files(["nosuchscheme://x/y"], None)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("s3://key:se/cr+et@bucket/a", "s3://***@bucket/a"),
        ("see ftp://me:p@ss@host/a now", "see ftp://***@host/a now"),
        ("https://token@host/a?sig=abc&x=1", "https://***@host/a?***"),
        ("http://host:80/me@home", "http://host:80/me@home"),
        ("s3://bucket/part-?.parquet", "s3://bucket/part-?.parquet"),
    ],
)
def test_redact(url, shown):
    assert redact(url) == shown


@pytest.mark.parametrize(
    ("failure", "times", "calls", "outcome"),
    [
        (OSError(errno.EIO, "I/O error"), 2, 3, None),
        (ConnectionResetError("reset by s3://me:secret@host"), 9, 4, (RunError, "reset")),
        (OSError(errno.ENOSPC, "No space"), 9, 1, (RunError, "disk is full")),
        (PermissionError("Forbidden"), 9, 1, (InputError, "permissions")),
    ],
)
def test_only_passing_failures_are_retried(monkeypatch, failure, times, calls, outcome):
    monkeypatch.setattr(failures, "RETRY_PAUSES", (0, 0, 0))
    made = []

    def action():
        made.append(1)
        if len(made) <= times:
            raise failure
        return "done"

    if outcome:
        with pytest.raises(outcome[0], match=outcome[1]) as raised:
            failures.attempt("write", "s3://me:secret@host/a", action)
        assert "secret" not in str(raised.value)
    else:
        assert failures.attempt("read", "/a", action) == "done"
    assert len(made) == calls
