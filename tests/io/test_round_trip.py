"""Random tables, written over several files, come back from `labels/` intact in every reader."""

import csv
import json
import os
import random
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from daskcluster import cluster_table
from daskcluster.io import records
from tests.io import random_values
from tests.io.random_values import draw_text, draw_type, draw_value

SEEDS = range(int(os.environ.get("ROUND_TRIP_SEEDS", "20")))


@pytest.fixture(params=SEEDS)
def rng(request, monkeypatch):
    generator = random.Random(request.param)
    monkeypatch.setattr(records, "_LARGEST_RUN_BYTES", generator.choice([500, 2**20]))
    return generator


def draw_files(rng, draw_cells):
    """Return the rows of each file. Column x is the feature, and numbers the rows."""
    row_counts = [rng.choice([0, 1, 20, 60]) for _ in range(rng.randint(1, 4))] + [5]
    rng.shuffle(row_counts)
    positions = iter(range(sum(row_counts)))
    return [[{"x": next(positions), **draw_cells()} for _ in range(count)] for count in row_counts]


def draw_typed_files(rng, scalars, **fixed_types):
    types = {name: draw_type(rng, scalars) for name in random_values.NAMES} | fixed_types
    files = draw_files(rng, lambda: {name: draw_value(rng, types[name]) for name in types})
    return pa.schema({"x": pa.int64(), **types}), files


def run_job(rng, input_directory):
    """Return the carried rows of `labels/`, after checking that all readers agree on them."""
    output_directory = input_directory.with_name("out")
    block_size = rng.choice([None, 2000])
    result = cluster_table(
        input_directory, output_directory, 2, columns="x", block_size=block_size, report=False
    )
    labels = output_directory / "labels"
    names = ["x", *random_values.NAMES]
    rows = pq.read_table(labels, columns=names).to_pylist()
    assert result.summary["rows"] == len(rows)
    assert result.summary["files"]["read"] == len(list(input_directory.iterdir()))
    assert pd.read_parquet(labels)["x"].tolist() == [row["x"] for row in rows]
    assert (
        pa.table(pd.read_parquet(labels, columns=names, dtype_backend="pyarrow")).to_pylist()
        == rows
    )
    assert pl.read_parquet(labels).to_arrow().select(names).to_pylist() == rows
    assert duckdb.read_parquet(f"{labels}/*").to_arrow_table().select(names).to_pylist() == rows
    return rows


@pytest.fixture
def input_directory(tmp_path):
    (tmp_path / "input").mkdir()
    return tmp_path / "input"


def test_parquet_round_trip(rng, input_directory):
    view_type = rng.choice(random_values.VIEW_TYPES)
    schema, files = draw_typed_files(rng, random_values.PARQUET_SCALARS, a=view_type)
    for index, rows in enumerate(files):
        table = pa.Table.from_pylist(rows, schema).select(rng.sample(schema.names, len(schema)))
        pq.write_table(table, input_directory / f"{index}.parquet")
    assert run_job(rng, input_directory) == [row for rows in files for row in rows]


def test_json_lines_round_trip(rng, input_directory):
    _, files = draw_typed_files(rng, random_values.JSON_SCALARS)
    for index, rows in enumerate(files):
        lines = (json.dumps(row, ensure_ascii=rng.random() < 0.5) for row in rows)
        (input_directory / f"{index}.jsonl").write_text(rng.choice(["\n", "\r\n"]).join(lines))
    assert run_job(rng, input_directory) == [row for rows in files for row in rows]


def draw_csv_cell(rng, content):
    if rng.random() < 0.1:
        return ""
    if content == "text":
        return f"{draw_text(rng)}t{draw_text(rng)}"
    choices = {
        "integers": random_values.INTEGERS[:-2],
        "floats": random_values.FLOATS,
        "integers and a few floats": random_values.INTEGERS[:-2] * 10 + [1.0],
    }
    return str(rng.choice(choices[content]))


def write_backslash_csv(file, rows, delimiter):
    """Write as Spark does: only fields that need them get quotes, and only those have escapes."""

    def format_field(text):
        if not set(text) & set(f'"\r\n{delimiter}'):
            return text
        return '"{}"'.format(text.replace("\\", "\\\\").replace('"', '\\"'))

    file.writelines(delimiter.join(map(format_field, map(str, row))) + "\n" for row in rows)


def test_csv_round_trip(rng, input_directory):
    contents = ["text", "text", "integers", "floats", "integers and a few floats"]
    columns = {name: rng.choice(contents) for name in random_values.NAMES}
    files = draw_files(rng, lambda: {name: draw_csv_cell(rng, columns[name]) for name in columns})
    delimiter = rng.choice(",;\t|")
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, "backslash"])
    for index, rows in enumerate(files):
        lines = [["x", *columns], *(row.values() for row in rows)]
        with open(input_directory / f"{index}.csv", "w", newline="") as file:
            if quoting == "backslash":
                write_backslash_csv(file, lines, delimiter)
            else:
                csv.writer(file, delimiter=delimiter, quoting=quoting).writerows(lines)
    expected_rows = [row for rows in files for row in rows]
    for actual, expected in zip(run_job(rng, input_directory), expected_rows, strict=True):
        for name, value in actual.items():
            if isinstance(value, int | float):
                assert Decimal(repr(value)) == Decimal(expected[name])
            else:
                assert value == (expected[name] or None)
