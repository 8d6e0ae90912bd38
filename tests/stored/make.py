"""Stores a small result of each kind in this release's format: python -m tests.stored.make

Run it once for a new format version. The folders of released versions never change.
"""

import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from daskcluster import cluster_images, cluster_table, cluster_text
from daskcluster.pipeline.result import FORMAT_VERSION
from jobs.demo import messages

JOB = f"""format_version = {FORMAT_VERSION}
command = "text"
input = "messages.parquet"
output = "nights/{{date}}"
previous = "text"
k = 3
stem = true
ngrams = "1..2"
min_rows = 10
"""


def make_inputs():
    pq.write_table(messages(30), "messages.parquet")
    rng = np.random.default_rng(0)
    points = (np.repeat(6 * np.eye(3), 10, axis=0) + rng.normal(size=(30, 3))).round(2)
    pq.write_table(pa.table(list(points.T), names=["a", "b", "c"]), "points.parquet")
    pixels = np.repeat(200 * np.eye(3), 12, axis=0) + rng.integers(0, 30, (36, 3))
    Image.fromarray(pixels.astype(np.uint8).reshape(6, 6, 3)).save("stripes.png")
    Path("job.toml").write_text(JOB)


if __name__ == "__main__":
    folder = Path(__file__).resolve().parent / f"version-{FORMAT_VERSION}"
    folder.mkdir()
    os.chdir(folder)
    make_inputs()
    cluster_text("messages.parquet", "text", 3, stem=True, truth="topic")
    cluster_text("messages.parquet", "lsa", 3, features="lsa", max_features=20, report=False)
    cluster_table("points.parquet", "table", 3, pca=2)
    cluster_table("points.parquet", "hierarchy", 3, method="ward")
    cluster_images("stripes.png", "image", 3, space="oklab")
    for page in folder.glob("*/report.html"):  # It stands alone, so no later version reads it.
        page.unlink()
