"""Later nights may have other types and columns than the first."""

import datetime
import itertools
import shutil
from collections import Counter
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from daskcluster import assign
from daskcluster.errors import InputError
from daskcluster.io.pieces import Piece
from tests.io.crashes import append, killed_at
from tests.io.reading import saved
from tests.scheduled.readers import read_with_every_library

LONG_ID = 123456789012345679
NOON = datetime.datetime(2030, 1, 31, 12)
NAMES = [f"name {index}" for index in range(200)]


def append_night(tmp_path, night, **columns):
    row_count = len(next(iter(columns.values())))
    ids = pa.array(range(1000 * night, 1000 * night + row_count), pa.int64())
    pq.write_table(pa.table({"id": ids, **columns}), saved(tmp_path / f"data/{night}.parquet", ""))
    append(str(tmp_path / "out"), str(tmp_path / "data"))


@pytest.mark.parametrize(
    ("nights", "expected"),
    [
        ([[1, 2], [2.5], [3]], [1.0, 2.0, 2.5, 3.0]),
        ([pa.array([1], pa.int8()), [2**40]], [1, 2**40]),
        ([[LONG_ID], [0.5]], [str(LONG_ID), "0.5"]),
        ([[LONG_ID], [1.0, None]], [LONG_ID, 1, None]),
        ([[7], ["007"], [8]], ["7", "007", "8"]),
        ([[20300101120000], [1.5, 1e300], ["x"]], ["20300101120000", "1.5", "1e+300", "x"]),
        ([[None], [1.5]], [None, 1.5]),
        ([pa.array([None], pa.string()), [2], [2.5]], [None, 2.0, 2.5]),
        ([pa.array([None], pa.float64()), [NOON]], [None, NOON]),
        ([[1], pa.array([None], pa.string())], [1, None]),
        ([pa.array([None], pa.string()), [[1, 2]], [[0.5]]], [None, [1.0, 2.0], [0.5]]),
        ([pa.array([], pa.string()), [1], pa.array([], pa.float64())], [1]),
        ([[Decimal("1.5")], [Decimal("100.25")]], [Decimal("1.50"), Decimal("100.25")]),
        ([[{"a": 1}], [{"b": "x"}]], [{"a": 1, "b": None}, {"a": None, "b": "x"}]),
        ([pd.Categorical(["a"]), pd.Categorical(NAMES), ["b"]], ["a", *NAMES, "b"]),
        ([pd.Categorical(NAMES[:100]), pd.Categorical(NAMES[100:])], NAMES),
    ],
)
def test_all_parts_take_a_type_that_holds_every_value(tmp_path, nights, expected):
    for night, values in enumerate(nights):
        append_night(tmp_path, night, value=values)
    actual = [row["value"] for row in read_with_every_library(tmp_path / "out")]
    assert repr(actual) == repr(expected)


def test_earlier_parts_with_8_bit_dictionary_indices_are_widened(tmp_path):
    append_night(tmp_path, 0, value=pd.Categorical(NAMES[:100]))
    (part,) = (tmp_path / "out/labels").iterdir()
    pq.write_table(pq.read_table(tmp_path / "data/0.parquet"), part)
    assert pq.read_schema(part).field("value").type.index_type == pa.int8()
    append_night(tmp_path, 1, value=pd.Categorical(NAMES[100:]))
    assert [row["value"] for row in read_with_every_library(tmp_path / "out")] == NAMES


def test_columns_may_come_go_and_change_case(tmp_path):
    append_night(tmp_path, 0, a=[1], b=[2])
    append_night(tmp_path, 1, c=[3], A=[4])
    assert read_with_every_library(tmp_path / "out") == [
        {"id": 0, "a": 1, "b": 2, "c": None},
        {"id": 1000, "a": 4, "b": None, "c": 3},
    ]


def test_a_narrower_night_rewrites_no_part(tmp_path):
    append_night(tmp_path, 0, value=[0.5], note=["a"])
    (part,) = (tmp_path / "out/labels").iterdir()
    inode = part.stat().st_ino
    append_night(tmp_path, 1, value=[1])
    assert part.stat().st_ino == inode


def test_widening_opens_a_part_no_more_often_for_more_columns(tmp_path, monkeypatch):
    read_counts, read_piece = Counter(), Piece.read
    monkeypatch.setattr(Piece, "read", lambda *a: read_counts.update([width]) or read_piece(*a))
    for width in (1, 50):
        for night, value in enumerate([1, 0.5]):
            columns = {f"c{index}": [value] for index in range(width)}
            append_night(tmp_path / str(width), night, **columns)
    assert read_counts[1] == read_counts[50]


def test_types_with_no_common_type_are_refused(tmp_path):
    append_night(tmp_path, 0, value=[1])
    with pytest.raises(InputError, match=r"'value' is int64 .* list.*--keep"):
        append_night(tmp_path, 1, value=[[1]])
    assert read_with_every_library(tmp_path / "out") == [{"id": 0, "value": 1}]


def test_a_kill_at_any_step_of_widening_is_repaired(tmp_path):
    for night in range(2):
        append_night(tmp_path, night, value=[night])
    out, data = tmp_path / "out", tmp_path / "data"
    shutil.copytree(out, tmp_path / "before")
    pq.write_table(pa.table({"id": [2000], "value": [2.5]}), data / "2.parquet")
    for step in itertools.count():
        if not killed_at(step, append, str(out), str(data), path_filter=f"{out}/"):
            break
        assert pd.read_parquet(out / "labels")["value"].tolist() in ([0, 1], [0, 1, 2.5])
        append(str(out), str(data))
        assert [row["value"] for row in read_with_every_library(out)] == [0, 1, 2.5]
        shutil.rmtree(out)
        shutil.copytree(tmp_path / "before", out)
    assert step >= 5


def append_csv(models, tmp_path, name, content):
    saved(tmp_path / "data" / name, content)
    return assign(tmp_path / "data", tmp_path / "out", models / "table", append=True, report=False)


def test_csv_values_stay_as_written_in_a_column_of_text(models, tmp_path):
    append_csv(models, tmp_path, "a.csv", "id,x,y,code\n1,0,0,A1\n")
    append_csv(models, tmp_path, "b.csv", "id,x,y,code\n2,0.5,0,1.50\n3,0,0,NA\n")
    rows = read_with_every_library(tmp_path / "out")
    assert [(row["x"], row["code"]) for row in rows] == [(0, "A1"), (0.5, "1.50"), (0, "NA")]


def test_labels_keep_their_column_when_the_inputs_own_cluster_goes(models, tmp_path):
    append_csv(models, tmp_path, "a.csv", "id,x,y,cluster\n1,0,0,77\n")
    append_csv(models, tmp_path, "b.csv", "id,x,y\n2,20,0\n")
    rows = read_with_every_library(tmp_path / "out")
    assert [(row["cluster"], row["daskcluster_cluster"]) for row in rows] == [(77, 0), (None, 1)]


def test_a_new_column_named_as_the_labels_is_refused(models, tmp_path):
    append_csv(models, tmp_path, "a.csv", "id,x,y\n1,0,0\n")
    with pytest.raises(InputError, match=r"'Cluster', which .* holds the labels"):
        append_csv(models, tmp_path, "b.csv", "id,x,y,Cluster\n2,0,0,77\n")


def test_nights_of_conflicting_types_may_arrive_together(models, tmp_path):
    nights = [{"code": [7], "note": pa.nulls(1, pa.string())}, {"code": ["007"], "note": [0.5]}]
    for night, columns in enumerate(nights):
        table = pa.table({"id": [night], "x": [20 * night], "y": [0], **columns})
        pq.write_table(table, saved(tmp_path / f"data/{night}.parquet", ""))
    assign(tmp_path / "data", tmp_path / "out", models / "table", append=True, report=False)
    rows = read_with_every_library(tmp_path / "out")
    actual = [(row["code"], row["note"], row["cluster"]) for row in rows]
    assert actual == [("7", None, 0), ("007", 0.5, 1)]


@pytest.mark.parametrize("later_value", [5, "x"])
def test_a_duration_does_not_lose_its_unit(tmp_path, later_value):
    append_night(tmp_path, 0, value=[datetime.timedelta(seconds=3)])
    with pytest.raises(InputError, match="'value' is duration"):
        append_night(tmp_path, 1, value=[later_value])


def test_integral_floats_keep_their_digits_among_text_of_the_same_run(models, tmp_path):
    for index, code in enumerate([20300101120000.0, "x"]):
        table = pa.table({"id": [index], "x": [0], "y": [0], "code": [code]})
        pq.write_table(table, saved(tmp_path / f"data/{index}.parquet", ""))
    result = assign(
        tmp_path / "data", tmp_path / "out", models / "table", append=True, report=False
    )
    assert result.labels()["code"].to_pylist() == ["20300101120000", "x"]


@pytest.mark.parametrize("is_append", [True, False])
@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_headers_of_one_run_may_differ_in_case(models, tmp_path, suffix, is_append):
    frames = [
        pd.DataFrame({"id": [0], "x": [0], "y": [0], "code": ["a"]}),
        pd.DataFrame({"ID": [1], "X": [20.5], "Y": [0], "Code": ["b"]}),
    ]
    for index, frame in enumerate(frames):
        content = {
            "csv": frame.to_csv(index=False),
            "jsonl": frame.to_json(orient="records", lines=True),
            "parquet": frame.to_parquet(),
        }
        saved(tmp_path / f"data/{index}.{suffix}", content[suffix])
    assign(tmp_path / "data", tmp_path / "out", models / "table", append=is_append, report=False)
    rows = read_with_every_library(tmp_path / "out")
    assert list(rows[0]) == ["id", "x", "y", "code", "cluster", "distance"]
    actual = [(row["x"], row["code"], row["cluster"]) for row in rows]
    assert actual == [(0, "a", 0), (20.5, "b", 1)]
