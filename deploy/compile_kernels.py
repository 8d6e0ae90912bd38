"""Fills numba's cache, for this type of CPU, by running small jobs of the common kinds."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

import daskcluster

ROWS = 600


def run_small_jobs(folder):
    random = np.random.default_rng(0)
    groups = np.arange(ROWS) % 3
    words = [[f"{'xyz'[group]}{letter}word" for letter in "abcdefghijkl"] for group in range(3)]
    vectors = (random.normal(size=(ROWS, 64)) + groups[:, None]).astype(np.float32)
    columns = {
        "text": [" ".join(random.choice(words[group], 6)) for group in groups],
        "vector": pa.FixedSizeListArray.from_arrays(vectors.ravel(), 64),
        "x": random.normal(groups),
        "y": random.normal(groups),
    }
    rows, photo = folder / "rows.parquet", folder / "photo.png"
    pq.write_table(pa.table(columns), rows)
    Image.fromarray(random.integers(0, 256, (32, 32, 3), np.uint8)).save(photo)

    here = {"scheduler": "threads", "block_size": "64kB"}
    for k in (2, 4, 8, 16, 32):  # Sparse centres have a kernel for each of these widths.
        daskcluster.cluster_text(rows, folder / f"text-{k}", k, column=["text"], **here)
        daskcluster.assign(rows, folder / f"assigned-{k}", folder / f"text-{k}", **here)
    daskcluster.cluster_table(rows, folder / "table", 3, columns=["x", "y"], **here)
    daskcluster.cluster_table(rows, folder / "vectors", 3, columns=["vector"], **here)
    daskcluster.cluster_images(photo, folder / "image", 3, **here)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        run_small_jobs(Path(temporary))
