"""`assign` succeeds on input with no rows, or with no values."""

import gzip

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from daskcluster import assign
from daskcluster.errors import InputError
from tests.io.reading import encode_parquet, saved
from tests.scheduled.readers import read_with_every_library

FEATURES = ["x", "y", "vector", "text"]


EMPTY_FILES = {
    "header.csv": b"id,x,y,vector,text\n",
    "zero-bytes.csv": b"",
    "zero-bytes.jsonl": b"",
    "zero-bytes.parquet": b"",
    "compressed.csv.gz": gzip.compress(b""),
    "no-columns.parquet": encode_parquet(pa.table({})),
    "no-types.parquet": pd.DataFrame(columns=["id", *FEATURES]).to_parquet(),
}
NULL_FILES = {
    "a.csv": b"id,x,y,vector,text\n1,,,,\n",
    "a.jsonl": b'{"id": 1, "x": null, "y": null, "vector": null, "text": null}\n',
    "a.parquet": encode_parquet(
        pa.table({"id": [1], **dict.fromkeys(FEATURES, pa.nulls(1, pa.float64()))})
    ),
}


@pytest.mark.parametrize("model", ["text", "table", "vectors"])
@pytest.mark.parametrize("name", EMPTY_FILES)
def test_an_empty_night_succeeds(models, tmp_path, model, name):
    source = saved(tmp_path / name, EMPTY_FILES[name])
    named_columns = {"keep": ["id"], "truth": "id", "describe": ["id"]}
    result = assign(source, tmp_path / "out", models / model, report=False, **named_columns)
    assert result.summary["rows"] == len(result.labels()) == 0
    assert list(pd.read_parquet(tmp_path / "out/labels")) == ["id", "cluster", "distance"]


@pytest.mark.parametrize(("model", "source"), [("text", "messages"), ("table", "points")])
@pytest.mark.parametrize("name", EMPTY_FILES)
def test_empty_nights_leave_no_trace_in_appended_rows(models, tmp_path, model, source, name):
    job = {"output": tmp_path / "out", "model": models / model, "append": True, "report": False}
    first, last = (saved(tmp_path / day / name, EMPTY_FILES[name]) for day in ("first", "last"))
    for file in (first, models / f"{source}.parquet", last):
        result = assign(file, **job)
    expected = pq.read_table(models / model / "labels")
    assert result.summary["appended"] == {
        "files": 1,
        "earlier_files": 0,
        "total_rows": len(expected),
    }
    rows = read_with_every_library(tmp_path / "out")
    assert list(rows[0]) == expected.column_names
    assert [row["cluster"] for row in rows] == expected["cluster"].to_pylist()


@pytest.mark.parametrize("model", ["text", "table", "vectors"])
@pytest.mark.parametrize("name", NULL_FILES)
def test_a_feature_with_no_values_leaves_rows_unassigned(models, tmp_path, model, name):
    source = saved(tmp_path / name, NULL_FILES[name])
    result = assign(source, tmp_path / "out", models / model, report=False)
    assert result.labels()["cluster"].to_pylist() == [-1]


def test_only_min_rows_judges_an_empty_night(models, tmp_path, command):
    job = (
        "assign",
        saved(tmp_path / "a.csv", ""),
        "--model",
        models / "table",
        "-o",
        tmp_path / "out",
    )
    assert command(*job, "--min-rows", 1)[0] == 3
    status, stdout, _ = command(*job, "--min-verdict", "weak", "--min-silhouette", 0.1)
    assert (status, stdout.count("nothing to measure")) == (0, 2)


def test_a_truncated_file_among_others_is_not_an_empty_night(models, tmp_path):
    inputs = [models / "points.parquet", saved(tmp_path / "truncated.parquet", "")]
    with pytest.raises(InputError, match=r"truncated\.parquet is not a whole"):
        assign(inputs, tmp_path / "out", models / "table")
    result = assign(inputs, tmp_path / "out", models / "table", append=True, report=False)
    assert result.summary["appended"] == {"files": 2, "earlier_files": 0, "total_rows": 180}


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", "id,text\n7,1.50\n", "1.50"),
        ("a.jsonl", '{"id": 7, "text": 5}\n', "5"),
        ("a.jsonl", '{"id": 7, "text": true}\n', "true"),
        ("a.jsonl", '{"id": 7}\n', None),
        ("a.parquet", encode_parquet(pa.table({"id": [7], "text": [1.5]})), "1.5"),
    ],
    ids=["csv", "json number", "json boolean", "json without the key", "parquet"],
)
def test_documents_that_look_numeric_or_are_omitted_get_no_cluster(
    models, tmp_path, name, content, expected
):
    source = saved(tmp_path / name, content)
    result = assign(source, tmp_path / "out", models / "text", append=True, report=False)
    assert result.labels(["text", "cluster"]).to_pylist() == [{"text": expected, "cluster": -1}]
