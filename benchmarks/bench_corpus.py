"""The text command from Parquet to Parquet, start-up included."""

import importlib.util
import json
import os
import shutil
import sys
import tempfile
from functools import cache
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.sparse as sp
from sklearn.metrics import adjusted_rand_score

from benchmarks.harness import COMMAND, SCRATCH, SHARED, compare, corpus, report, run
from jobs.demo import messages

ARI_TARGETS = {"bbc": 0.90, "newsgroups": 0.50, "stackoverflow": 0.58, "chinese_news": 0.30}


def run_into(out, command):
    shutil.rmtree(out, ignore_errors=True)
    return run([*command, "-o", out])


def ours(source, k, *flags, repeat=3):
    """Return the fastest run and its summary. The first of the runs warms the kernels' cache."""
    command = [*COMMAND, "text", source, "-k", k, "--json", "--quiet", *flags]
    best = min(run_into(SCRATCH / f"ours-{k}", command) for _ in range(repeat))
    return best, json.loads(best.stdout)


@cache
def peer(recipe, source, k):
    out = SCRATCH / f"{recipe.removesuffix('_assign')}-{k}"
    return run([sys.executable, "-m", "benchmarks.peers_corpus", recipe, source, out, k])


def ari_in(name):
    rows = pq.read_table(SCRATCH / name / "labels", columns=["label", "cluster"])
    return adjusted_rand_score(rows["label"].to_numpy(), rows["cluster"].to_numpy())


def gigabytes(measured):
    return f"{measured.peak_bytes / 1e9:.2f} GB"


def whole_job():
    # The headline figure: both sides in turn and equally often, as a shared machine's speed drifts.
    turns = [
        (ours(corpus(), 20, repeat=1)[0], peer.__wrapped__("scikit_learn", corpus(), 20))
        for _ in range(3)
    ]
    mine, theirs = map(min, zip(*turns, strict=True))
    seconds = json.loads(mine.stdout)["seconds"]
    note = (
        f"ARI {ari_in('ours-20'):.3f} against {ari_in('scikit_learn-20'):.3f}; "
        f"{gigabytes(mine)} against {gigabytes(theirs)}"
    )
    compare("Corpus job", mine.seconds, "scikit-learn", theirs.seconds, "8x, ARI 0.85", note)
    report("Its stages, in seconds", seconds)
    report("Its silhouette and verdict", f"{seconds['quality'] / mine.seconds:.0%}", "10%")
    ranged, chosen = ours(corpus(), "2..20", repeat=2)
    figure = f"{ranged.seconds / mine.seconds:.2f} times one k; chose {chosen['k']}"
    report("With `-k 2..20`", figure, "2 times")
    local, on_cluster = ours(corpus(), 20, "--scheduler", "local", repeat=2)
    working = local.seconds - on_cluster["seconds"]["start"]
    figure = f"{working / mine.seconds:.2f} times threads, start-up aside"
    report("With `--scheduler local`", f"{figure} ({local.seconds:.3g} s in all)", "1.5 times")


def assign():
    ours(corpus(), 20, repeat=1)
    peer("scikit_learn", corpus(), 20)
    command = [*COMMAND, "assign", corpus(), "--model", SCRATCH / "ours-20", "--quiet"]
    mine = min(run_into(SCRATCH / "assigned", command) for _ in range(3))
    theirs = peer("scikit_learn_assign", corpus(), 20)
    compare("`assign` on the corpus", mine.seconds, "scikit-learn", theirs.seconds, "5x")


def mean_cosines(source, *names):
    """Score each result's labels in one space, from scikit-learn's TF-IDF."""
    import pickle

    vectorizer = pickle.loads((SCRATCH / "scikit_learn-1000/model.pickle").read_bytes())[0]
    matrix = vectorizer.transform(pq.read_table(source)["text"].to_pylist())
    for name in names:
        labels = pq.read_table(SCRATCH / name / "labels", columns=["cluster"])["cluster"].to_numpy()
        members = sp.csr_matrix((np.ones(len(labels)), (labels + 1, np.arange(len(labels)))))
        yield sp.linalg.norm(members @ matrix, axis=1).sum() / len(labels)


def thousand_clusters(rows=400_000):
    """At full size the peer takes over nine minutes."""
    mine, _ = ours(corpus(rows), 1000, repeat=2)
    theirs = peer("scikit_learn", corpus(rows), 1000)
    own, other = mean_cosines(corpus(rows), "ours-1000", "scikit_learn-1000")
    note = f"mean cosine {own:.3f} against {other:.3f}; {gigabytes(mine)}"
    what = f"{rows:,} documents, k=1,000"
    compare(what, mine.seconds, "scikit-learn", theirs.seconds, "2x, 3 GB", note)


def quality():
    for name, target in ARI_TARGETS.items():
        source = SHARED / f"data/text/{name}.parquet"
        k = len(pq.read_table(source, columns=["label"])["label"].unique())
        runs = [ours(source, k, "--truth", "label", "--seed", seed, repeat=1) for seed in range(3)]
        mean = np.mean([summary["ari"] for _, summary in runs])
        seconds, theirs = min(runs[0][0], runs[1][0]).seconds, peer("scikit_learn", source, k)
        note = f"ARI {mean:.3f}, mean of 3 seeds, against {ari_in(f'scikit_learn-{k}'):.3f}"
        compare(f"`text` on {name}", seconds, "scikit-learn", theirs.seconds, f"ARI {target}", note)


def other_corpora(rows=200_000):
    """The same text in other lengths and layouts, which nothing was tuned to."""
    table = pq.read_table(corpus())[:rows]
    texts = table["text"].to_pylist()
    lines = [line for text in texts[: rows // 3] for line in text.splitlines() if line]
    books = ["\n".join(texts[start : start + 100]) for start in range(0, rows, 100)]
    cases = {
        f"{len(lines):,} single lines": [pa.table({"text": lines})],
        f"{len(books):,} documents of 100 kB": [pa.table({"text": books})],
        f"{rows:,} documents in one row group": [table],
        f"{rows:,} documents in 10,000 files": table.combine_chunks().to_batches(rows // 10_000),
    }
    for what, parts in cases.items():
        with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
            for index, part in enumerate(parts):
                pq.write_table(pa.table(part), f"{folder}/{index}.parquet", len(part))
            mine, theirs = ours(folder, 20, repeat=2)[0], peer("scikit_learn", folder, 20)
        compare(f"`text` on {what}", mine.seconds, "scikit-learn", theirs.seconds, "2x")


def start_up():
    report("`--help`", f"{min(run([*COMMAND, '--help']) for _ in range(5)).seconds:.2f} s", "0.3 s")
    pq.write_table(messages(), tiny := SCRATCH / "tiny.parquet")
    theirs = min(peer.__wrapped__("scikit_learn", tiny, 6) for _ in range(3))
    compare("900 documents", ours(tiny, 6)[0].seconds, "scikit-learn", theirs.seconds, "1x")
    warm = ours(corpus(), 20, repeat=2)[0]
    with tempfile.TemporaryDirectory() as empty, mock.patch.dict(os.environ, NUMBA_CACHE_DIR=empty):
        cold = ours(corpus(), 20, repeat=1)[0]
    report("First-run compilation", f"{cold.seconds - warm.seconds:.1f} s", "20 s")


def spark():
    if not importlib.util.find_spec("pyspark"):
        report("Corpus job against Spark", "not run: install pyspark and Java", "15x")
        return
    with mock.patch.dict(os.environ, SPARK_LOCAL_IP="127.0.0.1"):
        theirs = peer("spark", corpus(), 20)
    note = f"Spark's ARI {ari_in('spark-20'):.3f}"
    compare("Corpus job", ours(corpus(), 20)[0].seconds, "Spark MLlib", theirs.seconds, "15x", note)


BENCHMARKS = [whole_job, assign, thousand_clusters, quality, other_corpora, start_up, spark]
