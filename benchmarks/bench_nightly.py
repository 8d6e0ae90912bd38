"""Stable ids over a week of runs, and kills at random moments."""

import os
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow.parquet as pq

from benchmarks.harness import SHARED, report
from daskcluster import cluster_text
from tests import kills
from tests.s3_server import running_server


def shuffled_newsgroups():
    table = pq.read_table(SHARED / "data/text/newsgroups.parquet")
    return table.take(np.random.default_rng(0).permutation(len(table)))


def nights(tables_and_ks):
    """Yield each night's labelled rows and summary."""
    with tempfile.TemporaryDirectory() as folder:
        for night, (table, k) in enumerate(tables_and_ks):
            pq.write_table(table, source := f"{folder}/in.parquet")
            out, previous = f"{folder}/nights/{night}", f"{folder}/nights/*"
            result = cluster_text(source, out, k, seed=night, previous=previous)
            yield result.labels().to_pandas().set_index("id"), result.summary


def kept(before, after):
    return (after.cluster[before.index] == before.cluster).mean()


def a_week():
    table = shuffled_newsgroups()
    week = [(table[: round(len(table) / 1.1 ** (6 - night))], 20) for night in range(7)]
    rows = [labelled for labelled, _ in nights(week)]
    shares = list(map(kept, rows[:-1], rows[1:], strict=True))
    report(
        "Rows that keep their id, each of 6 nights", ", ".join(f"{s:.1%}" for s in shares), "95%"
    )


def an_unseen_topic():
    table = shuffled_newsgroups()
    labels = table["label"].to_numpy()
    shares, found = [], 0
    for topic in np.unique(labels):
        (before, _), (after, summary) = nights([(table.filter(labels != topic), 19), (table, 20)])
        shares.append(kept(before, after))
        found += after.cluster[after.label == topic].mode()[0] in summary["drift"]["new"]
    figure = f"median {np.median(shares):.1%} keep their id, least {min(shares):.1%}"
    figure += f"; the topic is the new cluster for {found} of {len(shares)}"
    report("Each newsgroup in turn arrives unseen", figure, "90%")


def fifty_kills():
    def on(place, root):
        for trial in (kills.kill_runs, kills.kill_appends):
            with tempfile.TemporaryDirectory() as folder:
                cut_short = trial(Path(folder), root or folder, 50)
            figure = f"no fault; {cut_short} came before the end"
            report(f"50 times {trial.__name__}, {place}", figure, "no fault")

    on("on disk", None)
    if not shutil.which("weed"):
        report("Kills on S3", "not run: put SeaweedFS on PATH")
        return
    with (
        tempfile.TemporaryDirectory() as folder,
        running_server(Path(folder)) as environment,
        mock.patch.dict(os.environ, environment),
    ):
        on("on S3", "s3://tests/kills")


BENCHMARKS = [a_week, an_unseen_topic, fifty_kills]
