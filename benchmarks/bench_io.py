"""Reading and writing, in the layouts that people have, against pyarrow and pandas."""

import tempfile
from pathlib import Path

import pandas as pd
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.harness import compare, corpus, timed
from daskcluster.engine.blocks import Blocks
from daskcluster.io.tables import open_table
from daskcluster.io.writing import write_parquet


def _count_rows(piece):
    return len(piece.read())


def _read(path):
    return sum(Blocks.of(open_table([str(path)]).pieces).map(_count_rows).gather())


def _compare_reading(what, path, peer_name, peer):
    ours, rows = timed(lambda: _read(path), repeat=2)
    theirs, table = timed(lambda: peer(path), repeat=2)
    assert rows == len(table)
    compare(what, ours, peer_name, theirs, note="the peer keeps all rows in memory")


def parquet_layouts(rows=400_000):
    table = pq.read_table(corpus(rows))
    with tempfile.TemporaryDirectory() as scratch:
        whole, tiny = Path(scratch, "whole.parquet"), Path(scratch, "tiny")
        pq.write_table(table, whole, row_group_size=rows)
        tiny.mkdir()
        for start in range(0, rows, 40):
            pq.write_table(table[start : start + 40], tiny / f"{start}.parquet")
        layouts = {"as it is": corpus(rows), "as one row group": whole, "in 40-row files": tiny}
        for layout, path in layouts.items():
            _compare_reading(f"Reading the corpus {layout}", path, "pyarrow", pq.read_table)


def csv(rows=400_000):
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "corpus.csv")
        pyarrow.csv.write_csv(pq.read_table(corpus(rows)), path)
        _compare_reading("Reading the corpus as CSV", path, "pandas", pd.read_csv)


def writing(rows=400_000):
    tables = [pq.read_table(path) for path in sorted(corpus(rows).iterdir())]
    with tempfile.TemporaryDirectory() as scratch:
        paths = [f"{scratch}/{index}.parquet" for index in range(len(tables))]
        seconds, sizes = [], []
        for write in (write_parquet, pq.write_table):
            seconds.append(timed(Blocks.of(tables).map(write, Blocks.of(paths)).gather, 2)[0])
            sizes.append(sum(Path(path).stat().st_size for path in paths))
    note = f"{sizes[0] / sizes[1]:.2f} times the size"
    compare("Writing the corpus", seconds[0], "pyarrow's defaults", seconds[1], note=note)


BENCHMARKS = [parquet_layouts, csv, writing]
