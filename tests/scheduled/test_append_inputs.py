"""--append knows an input by its content."""

import gzip
import json
import os
import shutil
from hashlib import sha256

import pytest

from daskcluster import assign
from daskcluster.errors import InputError
from daskcluster.io.locations import InputFile
from tests.io.crashes import append
from tests.io.reading import saved
from tests.scheduled.readers import append_and_read_ids


@pytest.fixture
def data(tmp_path):
    saved(tmp_path / "data/a.csv", "id\n1\n2\n")
    append(str(tmp_path / "out"), str(tmp_path / "data"))
    return tmp_path / "data"


def rewrite_file(source, target, encode=bytes):
    content = source.read_bytes()
    source.unlink()
    os.utime(saved(target, encode(content)), (0, 0))


CHANGES = {
    "rename": lambda file: file.rename(file.with_name("b.csv")),
    "move": lambda file: os.renames(file, file.parent / "archive/a.csv"),
    "upload again": lambda file: rewrite_file(file, file),
    "upload under another name": lambda file: rewrite_file(file, file.with_name("b.csv")),
    "compress": lambda file: rewrite_file(file, file.with_name("a.csv.gz"), gzip.compress),
    "copy": lambda file: shutil.copy(file, file.with_name("a (1).csv")),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("has_digests", [True, False])
def test_known_content_is_not_doubled(data, change, has_digests):
    if not has_digests:
        remove_digests(data.parent / "out")
    CHANGES[change](data / "a.csv")
    saved(data / "c.csv", "id\n3\n4\n")  # As large as the other, and with as many rows.
    for _ in range(2):
        assert append_and_read_ids(data.parent, data) == [1, 2, 3, 4]


def remove_digests(output_directory):
    marker = json.loads((output_directory / "_SUCCESS").read_text())
    fields = {name: marker[name] for name in ("finished", "files", "appended")}
    (output_directory / "_SUCCESS").write_text(json.dumps(fields))


def test_part_names_hash_the_path_and_the_version(data):
    """An output without digests has only these names to match its inputs by."""
    status = (data / "a.csv").stat()
    path_hash = sha256(b"../data/a.csv").hexdigest()[:16]
    version_hash = sha256(f"{status.st_size}:{status.st_mtime_ns}".encode()).hexdigest()[:8]
    assert os.listdir(data.parent / "out/labels") == [f"a-{path_hash}-{version_hash}.parquet"]


@pytest.mark.parametrize("has_digests", [True, False])
def test_equal_size_and_mtime_are_not_equal_content(data, has_digests):
    if not has_digests:
        remove_digests(data.parent / "out")
    shutil.copystat(data / "a.csv", saved(data / "b.csv", "id\n3\n4\n"))
    (data / "a.csv").unlink()
    assert append_and_read_ids(data.parent, data) == [1, 2, 3, 4]


def test_a_known_file_is_read_only_once_after_a_rename(data, monkeypatch):
    (data / "a.csv").rename(data / "b.csv")
    append_and_read_ids(data.parent, data)
    saved(data / "c.csv", "id\n3\n")
    opened, open_file = [], InputFile.open
    monkeypatch.setattr(InputFile, "open", lambda file: opened.append(file.url) or open_file(file))
    assert append_and_read_ids(data.parent, data) == [1, 2, 3]
    assert {url for url in opened if url.endswith(".csv")} == {str(data / "c.csv")}


def test_a_rotated_name_is_free_and_the_new_name_is_watched(data):
    (data / "a.csv").rename(data / "a.1.csv")
    saved(data / "a.csv", "id\n3\n4\n5\n")
    assert append_and_read_ids(data.parent, data) == [1, 2, 3, 4, 5]
    saved(data / "a.1.csv", "id\n1\n2\n6\n")
    with pytest.raises(InputError, match=r"changed.*a\.1\.csv"):
        append_and_read_ids(data.parent, data)


def test_a_file_that_grows_beside_its_copy_is_refused(data):
    shutil.copy(data / "a.csv", data / "b.csv")
    append_and_read_ids(data.parent, data)
    saved(data / "a.csv", "id\n1\n2\n3\n")
    with pytest.raises(InputError, match=r"changed.*a\.csv"):
        append_and_read_ids(data.parent, data)


def test_an_empty_file_may_be_filled_later(data):
    saved(data / "b.csv", "id\n")
    assert append_and_read_ids(data.parent, data) == [1, 2]
    saved(data / "b.csv", "id\n3\n")
    assert append_and_read_ids(data.parent, data) == [1, 2, 3]


def test_equal_bytes_are_other_rows_in_another_partition(tmp_path):
    for day in (1, 2):
        saved(tmp_path / f"data/day={day}/a.csv", "id\n1\n2\n")
        ids = append_and_read_ids(tmp_path, tmp_path / "data")
    assert ids == [1, 1, 2, 2]


def test_equal_documents_are_separate_rows_but_a_renamed_one_is_reported(models, tmp_path):
    job = {"output": tmp_path / "out", "model": models / "text", "append": True, "report": False}
    for name in ("a.txt", "b.txt"):
        saved(tmp_path / "data" / name, "Please refund the invoice.")
        assign(tmp_path / "data", **job)
    (tmp_path / "data/a.txt").rename(tmp_path / "data/c.txt")
    result = assign(tmp_path / "data", **job)
    assert result.labels()["path"].to_pylist() == ["a.txt", "b.txt"]
    assert any("c.txt was not labelled again" in note for note in result.summary["notes"])


def test_a_night_whose_only_new_file_is_skipped_says_so(models, tmp_path):
    job = {"output": tmp_path / "out", "model": models / "table", "append": True, "report": False}
    saved(tmp_path / "data/a.csv", "x,y\n0,0\n")
    assign(tmp_path / "data", **job)
    saved(tmp_path / "data/b.xlsx", "PK")
    summary = assign(tmp_path / "data", **job).summary
    assert (summary["files"]["skipped"], summary["appended"]["earlier_files"]) == (1, 1)
