"""A result of each kind, made once and only when a test asks for it."""

import functools

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from daskcluster import assign, cluster_images, cluster_table, cluster_text
from jobs.demo import messages
from tests.report.samples import HOSTILE, blobs, flags, hostile_table, hostile_texts


@pytest.fixture(scope="session")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")

    def stored(table, name):
        pq.write_table(table, folder / f"{name}.parquet")
        return folder / f"{name}.parquet"

    def inbox(seed=0):
        return stored(messages(seed=seed), f"inbox-{seed}")

    def scattered():
        columns = np.random.default_rng(0).normal(size=(3, 3000))
        return stored(pa.table(list(columns), names=[*"xyz"]), "scattered")

    def unplaceable():
        return stored(pa.table({"text": ["zzz", None]}), "unplaceable")

    hostile_name = HOSTILE.replace("/", "").translate(dict.fromkeys(map(ord, "*?[]")))
    recipes = {
        "text": lambda out: cluster_text(inbox(), out, 6, truth="topic"),
        "chosen": lambda out: cluster_table(stored(blobs(2), "plane"), out, "2..6"),
        "plane": lambda out: cluster_table(stored(blobs(2), "plane"), out, 4, truth="kind"),
        "line": lambda out: cluster_table(stored(blobs(1), "line"), out, 2),
        "single": lambda out: cluster_table(stored(blobs(6), "wide"), out, 1),
        "reduced": lambda out: cluster_table(
            stored(blobs(6), "wide"), out, 4, pca=3, describe=["kind"]
        ),
        "tree": lambda out: cluster_table(stored(blobs(6), "wide"), out, 4, method="ward"),
        "thousand": lambda out: cluster_table(scattered(), out, 1000, method="ward"),
        "drifted": lambda out: cluster_text(inbox(1), out, 7, previous=result("text").path),
        "assigned": lambda out: assign(inbox(1), out, result("text").path),
        "unplaced": lambda out: assign(unplaceable(), out, result("text").path),
        "unquoted": lambda out: cluster_text(inbox(), out, 6, examples=False),
        "images": lambda out: cluster_images(flags(folder / "flags"), out, 3, per_image=True),
        "unseen images": lambda out: cluster_images(
            flags(folder / "flags"), out, 3, per_image=True, examples=False
        ),
        "hostile text": lambda out: cluster_text(
            stored(hostile_texts(), hostile_name), out, 3, column=HOSTILE, truth="class"
        ),
        "hostile table": lambda out: cluster_table(
            stored(hostile_table(), "hostile"), out, 4, truth="class", describe=["class"]
        ),
    }

    @functools.cache
    def result(name):
        return recipes[name](folder / name)

    return result
