"""What the tests of every format share."""

import pickle

import pyarrow as pa
import pyarrow.parquet as pq

from daskcluster.io.tables import CsvOptions, open_table


def read_all(*inputs, block_size=None, **csv):
    """Return the whole input, read piece by piece as workers would."""
    source = open_table(list(map(str, inputs)), block_size=block_size, csv=CsvOptions(**csv))
    tables = [pickle.loads(pickle.dumps(piece)).read() for piece in source.pieces]
    assert [len(table) for table in tables] == [piece.rows for piece in source.pieces]
    assert all(table.schema == source.schema for table in tables)
    return pa.concat_tables(tables)


def saved(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def encode_parquet(table):
    pq.write_table(table, sink := pa.BufferOutputStream())
    return sink.getvalue().to_pybytes()
