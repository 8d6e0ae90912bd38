"""Parquet types and metadata that must reach `labels/`, and sizes that footers do not give."""

import json

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from daskcluster import cluster_table
from daskcluster.errors import InputError
from daskcluster.io import parquet
from daskcluster.io.tables import open_table


def write_labels(input_path, **settings):
    """Cluster `input_path` by its column x, and return the directory of labels."""
    output_directory = input_path.with_name(f"{input_path.stem}-out")
    cluster_table(input_path, output_directory, 2, columns="x", report=False, **settings)
    return output_directory / "labels"


@pytest.mark.parametrize("file_count", [4, 40])
def test_categoricals_of_several_files_are_readable(tmp_path, file_count):
    (input_directory := tmp_path / "input").mkdir()
    expected = [f"city {index}" for index in range(100 * file_count)]
    for index in range(file_count):
        cities = pd.Categorical(expected[100 * index : 100 * (index + 1)])
        frame = pd.DataFrame({"x": np.arange(100.0), "city": cities})
        table = pa.table(frame)
        nested = pa.StructArray.from_arrays([table["city"].chunk(0)], ["city"])
        pq.write_table(table.append_column("address", nested), input_directory / f"{index}.parquet")
    labels = write_labels(input_directory)
    actual = pd.read_parquet(labels)
    assert actual["city"].dtype == "category"
    assert actual["city"].tolist() == [one["city"] for one in actual["address"]] == expected
    assert pl.read_parquet(labels)["city"].to_list() == expected


def test_logical_types_that_arrow_lacks_survive(tmp_path):
    path = tmp_path / "input.parquet"
    duckdb.sql(
        f"""copy (select i::double x, to_days(i::int) + interval 1 month span, time '10:00' clock,
        timetz '10:00:00+02' zoned, [to_days(i::int), null] spans, i::variant anything,
        {{'a.b': timetz '01:02:03+00', 'n': i}} record, 'POINT(1 2)'::geometry shape
        from range(50) numbers(i)) to '{path}' (geoparquet_version 'V2')"""
    )
    labels = write_labels(path, block_size=1000)
    expected = duckdb.sql(f"from '{path}'")
    for result in (labels, write_labels(labels.parent)):
        actual = duckdb.sql(f"select * exclude (cluster, distance) from '{result}/*.parquet'")
        actual = actual.select(*expected.columns)
        assert actual.types == expected.types
        as_text = "columns(*)::varchar"
        assert actual.select(as_text).fetchall() == expected.select(as_text).fetchall()


def test_files_that_differ_in_logical_type_are_refused(tmp_path):
    for name, value in (("1", "time '10:00'"), ("2", "timetz '10:00:00+02'")):
        duckdb.sql(f"copy (select {value} clock) to '{tmp_path}/{name}.parquet'")
    with pytest.raises(InputError, match=r"'clock' is time64\[us\] in .* logical type in"):
        open_table([str(tmp_path)])


@pytest.mark.parametrize(
    ("keep", "expected_columns"),
    [(None, ["shape", "centre"]), ("x,centre", ["centre"]), ("x", None)],
)
def test_geoparquet_metadata_names_only_present_columns(tmp_path, keep, expected_columns):
    (input_directory := tmp_path / "input").mkdir()
    for index in range(2):
        covering = {"bbox": {"xmin": ["bounds", "xmin"]}}
        column = {"encoding": "WKB", "geometry_types": ["Point"], "bbox": [index] * 4}
        columns = {"shape": column, "centre": column | {"covering": covering}}
        geo = {"version": "1.1.0", "primary_column": "shape", "columns": columns}
        values = {"shape": [b"1"], "centre": [b"2"], "bounds": [{"xmin": 0.0}]}
        table = pa.table({"x": [float(index)], **values}, metadata={"geo": json.dumps(geo)})
        pq.write_table(table, input_directory / f"{index}.parquet")
    metadata = pq.read_table(write_labels(input_directory, keep=keep)).schema.metadata or {}
    if expected_columns is None:
        assert b"geo" not in metadata
        return
    actual = json.loads(metadata[b"geo"])
    assert list(actual["columns"]) == expected_columns
    assert actual["primary_column"] == expected_columns[0]
    assert "bbox" not in actual["columns"]["centre"]
    assert ("covering" in actual["columns"]["centre"]) == (keep is None)


def test_pandas_metadata_names_only_present_columns(tmp_path):
    frame = pd.DataFrame({"x": [1.0, 2.0, 9.0]}, index=pd.Index(list("abc"), name="key"))
    frame.to_parquet(tmp_path / "input.parquet")
    schema = pq.read_table(write_labels(tmp_path / "input.parquet", keep="x")).schema
    assert schema.pandas_metadata["index_columns"] == []


LONG_TEXT = "word " * 2000
PREFIX_ENCODED = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}


@pytest.mark.parametrize(
    ("values", "options"),
    [
        ([LONG_TEXT] * 3000, {}),
        ([LONG_TEXT] * 3000, {"write_statistics": False}),
        ([LONG_TEXT] * 3000, PREFIX_ENCODED),
        (["a", "z", None] * 30_000 + [LONG_TEXT] * 3000, {}),
        ([f"{index % 50} {LONG_TEXT}" for index in range(3000)], {}),
        ([LONG_TEXT] * 3000 + [f"{index} {LONG_TEXT}" for index in range(2000)], {}),
        ([f"{index} {LONG_TEXT}" for index in range(3000)], {}),
        ([[{"n": 1, "text": LONG_TEXT}]] * 3000, {}),
        (pa.array([bytes(10_000)] * 3000, pa.binary(10_000)), {}),
    ],
    ids=range(9),
)
def test_size_estimate_follows_the_decoded_size(tmp_path, values, options):
    table = pa.table({"text": values})
    pq.write_table(table, tmp_path / "input.parquet", **options)
    source = open_table([str(tmp_path)], block_size=4 * 10**6)
    assert source.size_in_bytes() == pytest.approx(table.nbytes, rel=0.3)
    assert len(source.pieces) >= 6


def test_similar_files_share_one_measurement(tmp_path, monkeypatch):
    for index in range(20):
        pq.write_table(pa.table({"text": [LONG_TEXT] * 100}), tmp_path / f"{index}.parquet")
    calls, measure_chunks = [], parquet.measure_chunks
    monkeypatch.setattr(parquet, "measure_chunks", lambda *a: calls.append(a) or measure_chunks(*a))
    assert open_table([str(tmp_path)]).size_in_bytes() == 20 * 100 * len(LONG_TEXT)
    assert len(calls) == 1
