"""Inputs for the scaling benchmarks."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import SCRATCH, workloads

COLUMNS = 384
ROWS_PER_FILE = 81_381  # 125 MB.


def _written_once(name, tables, **options):
    folder = SCRATCH / name
    if folder.exists():
        return folder
    unfinished = SCRATCH / f"{name}.unfinished"
    unfinished.mkdir(parents=True, exist_ok=True)
    for part, table in enumerate(tables):
        pq.write_table(table, unfinished / f"part-{part:05}.parquet", **options)
    return unfinished.rename(folder)


def vectors(gigabytes):
    """Return a folder of float32 embeddings in 128 overlapping blobs, writing it on first use."""

    def tables():
        pool, rng = workloads().dense(4 * ROWS_PER_FILE, COLUMNS, 64), np.random.default_rng(1)
        for part in range(round(8 * gigabytes)):
            rows = pool[rng.integers(len(pool), size=ROWS_PER_FILE)]
            rows += 0.3 * (rng.random(rows.shape, np.float32) - 0.5)
            ids = np.arange(part * len(rows), (part + 1) * len(rows))
            vector = pa.FixedSizeListArray.from_arrays(rows.ravel(), COLUMNS)
            yield pa.table({"id": ids, "vector": vector})

    layout = {"row_group_size": 20_346, "compression": "none", "use_dictionary": False}
    return _written_once(f"vectors-{gigabytes}GB", tables(), **layout)


def rare_words(millions):
    """Return a folder of documents of 100 words each, all distinct but for 10,000 pairs.

    A pair has one word in the first file and the other in the last.
    """

    def tables():
        for part in range(millions):
            numbers = np.arange(part * 10**6, (part + 1) * 10**6).reshape(-1, 100)
            if part == millions - 1:
                numbers[:, 0] = np.arange(0, 10**6, 100)
            letters = numbers[..., None] // 26 ** np.arange(9) % 26 + ord("a")
            letters[..., -3:] = list(b"qz ")  # No stop word ends so.
            yield pa.table({"text": letters.astype(np.uint8).reshape(-1, 900).view("S900").ravel()})

    schema = pa.schema({"text": pa.string()})
    return _written_once(f"words-{millions}M", (table.cast(schema) for table in tables()))
