import datetime as dt
import errno
import random
import subprocess
import sys
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from daskcluster.engine.blocks import Blocks
from daskcluster.errors import InputError
from daskcluster.io import parquet, schemas
from daskcluster.io.tables import Piece, open_table
from daskcluster.io.writing import write_parquet
from tests.io.reading import read_all, saved


def written(path, columns, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, **options)
    return path


def copied(source_path, folder, block_size):
    """Carry the input through as a job does, with a column of labels added."""
    folder.mkdir()
    for index, piece in enumerate(open_table([str(source_path)], block_size=block_size).pieces):
        table = piece.read().append_column("cluster", pa.array(np.zeros(piece.rows, np.int32)))
        write_parquet(table, str(folder / f"part-{index:05}.parquet"))
    return folder


@pytest.mark.parametrize("group_rows", [7, 300, 1000])
@pytest.mark.parametrize("block_size", [None, 500, 10**6])
def test_rows_come_once_and_in_order(tmp_path, group_rows, block_size):
    table = pa.table({"id": range(1000), "text": [f"row {i}" for i in range(1000)]})
    path = written(tmp_path / "a.parquet", table, row_group_size=group_rows)
    assert read_all(path, block_size=block_size).equals(table)


def test_one_huge_row_group_is_cut_and_decoded_once_in_order(tmp_path, monkeypatch):
    path = written(tmp_path / "a.parquet", {"id": np.arange(600_000)})
    pieces = open_table([str(path)], block_size=400_000).pieces
    assert [piece.rows for piece in pieces] == [50_000] * 12
    opened, original = [], parquet._opened
    monkeypatch.setattr(parquet, "_opened", lambda *a: opened.append(1) or original(*a))
    in_order = [piece.read() for piece in pieces]
    assert len(opened) == 1
    assert np.array_equal(pa.concat_tables(in_order)["id"], np.arange(600_000))
    for index in random.Random(0).sample(range(12), 12):
        assert pieces[index].read().equals(in_order[index])


def test_repeated_documents_count_at_their_decoded_size(tmp_path):
    path = written(tmp_path / "a.parquet", {"text": ["word " * 200] * 20_000})
    assert open_table([str(path)]).size_in_bytes(["text"]) == pytest.approx(20e6, rel=0.1)


def test_tiny_files_share_pieces_and_rows_can_be_traced(tmp_path):
    written(tmp_path / "0.parquet", {"id": pa.array([], pa.int64())})
    for number in range(1, 41):
        written(tmp_path / f"{number}.parquet", {"id": number * 100 + np.arange(number)})
    for block_size, most in ((100, 80), (3000, 3)):
        source = open_table([str(tmp_path)], block_size=block_size)
        assert len(source.pieces) <= most
        for piece in source.pieces:
            assert piece.read([]).num_rows == piece.rows
            for row, value in enumerate(piece.read()["id"].to_pylist()):
                place = (piece.locate(row).relative, piece.row_in_file(row))
                assert place == (f"{value // 100}.parquet", value % 100)
    assert source.head(["id"], 4)["id"].to_pylist() == [100, 200, 201, 300]


def test_no_rows_still_give_a_piece(tmp_path):
    table = pa.table({"id": pa.array([], pa.int8())})
    assert read_all(written(tmp_path / "a.parquet", table)).equals(table)


def test_hive_values_stay_text(tmp_path):
    for value in ("007", "a%2Fb", "__HIVE_DEFAULT_PARTITION__"):
        written(tmp_path / f"day={value}" / "000000_0", {"x": [1]})
    assert read_all(tmp_path)["day"].to_pylist() == ["007", None, "a/b"]
    assert read_all(tmp_path / "day=007").to_pylist() == [{"x": 1, "day": "007"}]
    assert open_table([str(tmp_path)]).head(["day"], 1).to_pylist() == [{"day": "007"}]


def test_columns_differing_in_order_width_and_presence(tmp_path):
    written(tmp_path / "1.parquet", {"x": pa.array([1.5], pa.float32()), "n": [1], "z": [None]})
    written(tmp_path / "2.parquet", {"z": ["a"], "n": [0.5], "x": [1e300], "new": [True]})
    assert read_all(tmp_path).to_pydict() == {
        "x": [1.5, 1e300],
        "n": [1.0, 0.5],
        "z": [None, "a"],
        "new": [None, True],
    }


def test_text_of_every_type_unifies(tmp_path):
    kinds = [pa.dictionary(pa.int8(), pa.string()), pa.string_view(), pa.large_string(), "string"]
    for index, kind in enumerate(kinds):
        written(tmp_path / f"{index}.parquet", {"text": pa.array([f"é{index}"], kind)})
    assert read_all(tmp_path)["text"].to_pylist() == ["é0", "é1", "é2", "é3"]


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ([1], ["a"], r"int64 in .*1\.parquet but string in .*2\.parquet"),
        ([Decimal("0.1")], [0.5], r"decimal.*1\.parquet but double in .*2\.parquet"),
        ([2**60 + 1], [0.5], r"1\.parquet does not fit double"),
    ],
)
def test_types_that_would_lose_values_are_refused_at_once(tmp_path, first, second, cause):
    written(tmp_path / "1.parquet", {"x": first})
    written(tmp_path / "2.parquet", {"x": second})
    with pytest.raises(InputError, match=cause):
        open_table([str(tmp_path)])


def test_names_resolve(tmp_path):
    source = open_table([str(written(tmp_path / "a.pq", {"Text": [1], "ab": [1], "AB": [1]}))])
    assert (source.resolve("text"), source.resolve("AB")) == ("Text", "AB")
    for name, hint in (("txet", "Did you mean 'Text'"), ("Ab", "'ab' or 'AB'")):
        with pytest.raises(InputError, match=hint):
            source.resolve(name)


def test_cut_off_and_foreign_files_are_refused(tmp_path):
    whole = written(tmp_path / "a.parquet", {"x": range(100)}).read_bytes()
    for content in (whole[:-20], b"", b"x,y\n1,2\n", whole[:-60] + bytes(52) + whole[-8:]):
        with pytest.raises(InputError, match=r"b\.parquet is not a whole Parquet file"):
            open_table([str(saved(tmp_path / "b.parquet", content))])
    with pytest.raises(InputError, match="not in a known format"):
        open_table([str(saved(tmp_path / "b.xlsx", b"PK"))])


def test_limits(tmp_path, monkeypatch):
    value = 1
    for _ in range(schemas.DEEPEST_NESTING):
        value = {"a": value}
    assert read_all(written(tmp_path / "a.parquet", {"x": [value]}))["x"].to_pylist() == [value]
    with pytest.raises(InputError, match="nested more than 32 deep"):
        read_all(written(tmp_path / "a.parquet", {"x": [{"a": value}]}))
    with pytest.raises(InputError, match="several columns called 'x'"):
        read_all(written(tmp_path / "a.parquet", pa.table([[1], [2]], ["x", "x"])))
    monkeypatch.setattr(schemas, "MOST_COLUMNS", 1)
    with pytest.raises(InputError, match="2 columns and the limit is 1"):
        read_all(written(tmp_path / "a.parquet", {"x": [1], "y": [1]}))


@pytest.mark.parametrize("rewrite", [lambda p: written(p, {"x": [2]}), lambda p: saved(p, "cut")])
def test_a_changed_file_is_an_error(tmp_path, rewrite):
    path = written(tmp_path / "a.parquet", {"x": [1, 1, 3]})
    (piece,) = open_table([str(path)]).pieces
    rewrite(path)
    with pytest.raises(InputError, match=r"a\.parquet changed during the run"):
        piece.read()


def test_a_passing_read_error_is_retried(tmp_path, monkeypatch):
    (piece,) = open_table([str(written(tmp_path / "a.parquet", {"x": [1]}))]).pieces
    original = parquet._opened

    def fail_once(*_):
        monkeypatch.setattr(parquet, "_opened", original)
        raise OSError(errno.ESTALE, "Stale file handle")

    monkeypatch.setattr(parquet, "_opened", fail_once)
    assert piece.read().to_pydict() == {"x": [1]}


def test_spark_timestamps_keep_their_dates_and_storage(tmp_path):
    dates = [dt.datetime(9999, 12, 31, 1), dt.datetime(1, 1, 1), dt.datetime(1960, 5, 6, 7), None]
    path = written(tmp_path / "a.parquet", {"when": dates}, use_deprecated_int96_timestamps=True)
    part = copied(path, tmp_path / "labels", None) / "part-00000.parquet"
    assert pq.read_metadata(part).schema.column(0).physical_type == "INT96"
    assert read_all(part)["when"].to_pylist() == dates


def test_labels_read_back_unchanged_everywhere(tmp_path):
    import dask.dataframe as dd

    frame = pd.DataFrame(
        {
            "count": pd.array([1, None, 2**60 + 1] * 20, "Int64"),
            "size": pd.Categorical(["L", "S", "L"] * 20, ["S", "M", "L"], ordered=True),
            "when": pd.date_range("2024-01-01", periods=60, tz="Europe/Paris"),
            "price": [Decimal("1.10")] * 60,
            "a.b": [[1.0, 2.0], None, []] * 20,
        }
    )
    for name, expected in (("plain", frame), ("indexed", frame.set_index("when"))):
        expected.to_parquet(tmp_path / f"{name}.parquet")
        labels = copied(tmp_path / f"{name}.parquet", tmp_path / name, 500)
        assert len(list(labels.iterdir())) > 2
        original = pd.read_parquet(tmp_path / f"{name}.parquet")
        pd.testing.assert_frame_equal(pd.read_parquet(labels).drop(columns="cluster"), original)
        assert dd.read_parquet(labels).compute(scheduler="sync")["cluster"].tolist() == [0] * 60
        assert pl.read_parquet(labels)["count"].to_list() == [1, None, 2**60 + 1] * 20
        counts = duckdb.read_parquet(f"{labels}/*.parquet").select("count").fetchall()
        assert counts == [(1,), (None,), (2**60 + 1,)] * 20


def test_sparks_own_schema_is_dropped(tmp_path):
    table = pa.table({"x": [1]}, metadata={"org.apache.spark.sql.parquet.row.metadata": "{}"})
    assert not read_all(written(tmp_path / "a.parquet", table)).schema.metadata


def test_parquet_testing_files_are_carried_through(shared_data, tmp_path):
    paths = sorted((shared_data / "parquet-testing").glob("*.parquet"))
    assert len(paths) > 50
    for path in paths:
        original = pq.read_table(path)
        labels = copied(path, tmp_path / path.stem, max(original.nbytes // 3, 1))
        result = pq.read_table(labels).drop_columns("cluster")
        assert result.schema == original.schema, path.name
        if path.stem == "int96_from_spark":  # Its last date overflowed when Spark wrote it.
            result, original = result[:-1], original[:-1]
        # The text of a NaN equals itself.
        assert result.equals(original) or str(result.to_pylist()) == str(original.to_pylist())


def test_workers_read_their_own_pieces(tmp_path, client):
    path = written(tmp_path / "a.parquet", {"id": range(5000)})
    pieces = open_table([str(path)], block_size=5000).pieces
    tables = Blocks.of(pieces, client).map(Piece.read).gather()
    assert pa.concat_tables(tables)["id"].to_pylist() == list(range(5000))


def test_reading_and_writing_do_not_import_pandas(tmp_path):
    path = written(tmp_path / "day=1" / "a.parquet", {"text": ["a"]})
    program = f"""
import sys
from daskcluster.io import publish, tables, writing
writing.write_parquet(tables.open_table([{str(path)!r}]).pieces[0].read(), {str(path)!r} + "2")
assert "pandas" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
