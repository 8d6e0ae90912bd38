"""The terminal, summary, dry run and report account for every input file."""

import json
import os
from types import SimpleNamespace

import pytest
from PIL import Image

from daskcluster.pipeline.file_counts import summarize_files
from daskcluster.report.words import describe_files
from tests.io.reading import saved

HOSTILE_NAME = "<img src=x>\x1b[31m[bold].bin"


def write_input(directory, kind):
    """Write two data files, `_SUCCESS` and a file of unknown format."""
    saved(directory / "_SUCCESS", "")
    saved(directory / HOSTILE_NAME, b"\0")
    for index in range(2):
        if kind == "image":
            Image.new("RGB", (4, 4), (200 * index, 0, 0)).save(directory / f"{index}.png")
        else:
            words = ["red apple pie", "blue ocean wave"]
            rows = [f"{row % 2 * 9 + row / 50 + index},{words[row % 2]}\n" for row in range(12)]
            saved(directory / f"{index}.csv", "".join(["x,text\n", *rows]))
    return directory


@pytest.mark.parametrize("kind", ["text", "table", "image"])
def test_every_command_counts_its_files(tmp_path, command, kind):
    data, model = write_input(tmp_path / "data", kind), tmp_path / "model"
    assign = ["assign", data, "--model", model, "--no-report", "-o"]
    for arguments in (
        [kind, data, "-k", 2, "--no-report", "-o", model],
        [*assign, tmp_path / "assigned"],
        [*assign, tmp_path / "appended", "--append"],
    ):
        status, stdout, _ = command(*arguments, "--dry-run")
        assert (status, "_SUCCESS: metadata" in stdout) == (0, True)
        files = json.loads(command(*arguments, "--json")[1])["files"]
        assert (files["read"], files["skipped"]) == (2, 2)
        names = [group["names"] for group in files["skipped_by_reason"].values()]
        assert names == [["_SUCCESS"], [HOSTILE_NAME]]
    saved(data / "new.bin", b"\0")
    assert "0 read, 2 labelled earlier, 3 skipped" in command(*arguments)[1]


def test_names_are_text_in_the_terminal_and_the_page(tmp_path, command):
    data = write_input(tmp_path / "data", "table")
    _, stdout, _ = command("table", data, "-k", 2, "-o", tmp_path / "out")
    assert "2 read, 2 skipped" in stdout
    assert r"<img src=x>\x1b[31m[bold].bin: unknown format" in stdout
    page = (tmp_path / "out/report.html").read_text()
    assert r"&lt;img src=x&gt;\x1b[31m[bold].bin: unknown format" in page


@pytest.mark.parametrize("extra_arguments", [[], ["--dry-run"]])
def test_no_examples_keeps_the_counts_and_omits_the_names(tmp_path, command, extra_arguments):
    data = write_input(tmp_path / "data", "table")
    options = ["-k", 2, "--no-examples", "--no-report", "--json", *extra_arguments]
    summary = json.loads(command("table", data, "-o", tmp_path / "out", *options)[1])
    groups = (summary.get("plan") or summary["files"])["skipped_by_reason"]
    assert groups["unknown format"] == {"count": 1, "names": []}


def test_the_counts_are_bounded_and_hold_no_credentials_or_raw_bytes():
    root = "s3://KEY:SECRET@bucket"
    urls = [root + os.fsdecode(b"/\xff%d.jpg" % index) for index in range(10_000)]
    source = SimpleNamespace(files=[], skipped=dict.fromkeys(urls, "unknown format"))
    files = summarize_files(source, SimpleNamespace(input=[root, "other"], examples=True))
    assert len(json.dumps(files, ensure_ascii=False).encode()) < 5000
    text = describe_files({"files": files})[1][1]
    assert text.startswith(r"s3://***@bucket/\xff0.jpg, ")
    assert text.endswith(" and 9,995 more: unknown format")


def test_empty_csv_rows_are_counted(tmp_path, command):
    (tmp_path / "a.csv").write_text("x,y\n1,2\n,\n3,4\n\n,\n9,9\n")
    status, stdout, _ = command("table", tmp_path / "a.csv", "-k", 2, "-o", tmp_path / "out")
    assert status == 0
    assert "Skipped 2 CSV row(s)" in stdout
