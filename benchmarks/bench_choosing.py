"""The verdict and the choice of k, through the commands' own code with their defaults.

bench_corpus.whole_job measures what they add to the time of a job.
"""

from collections import Counter
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.bench_corpus import ari_in, ours, peer
from benchmarks.harness import SCRATCH, SHARED, compare, corpus, report
from daskcluster import cluster_table, cluster_text
from tests.choosing.samples import NOISE, groups, with_words_shuffled, write_table

SEEDS = range(5)
POINTS = {"s1": 15, "s3": 15, "a1": 20, "a3": 50, "unbalance": 8, "birch1": 100}
TEXTS = {
    "bbc": "4 to 6",
    "stackoverflow": "14 to 26",
    "newsgroups": "none (20 classes)",
    "chinese_news": "none (10 classes)",
}


def summary_of(job, source, k, **settings):
    return job(source, SCRATCH / "choosing", k, overwrite=True, report=False, **settings).summary


def generated(X):
    SCRATCH.mkdir(parents=True, exist_ok=True)
    return write_table(SCRATCH / "generated.parquet", X)


def counted(summaries):
    levels = Counter(summary["verdict"]["level"] for summary in summaries)
    return ", ".join(f"{level} {count} times" for level, count in levels.most_common())


def verdicts():
    for name, draw in NOISE.items():
        cases = enumerate(product([300, 5_000], [2, 10, 50], [3, 8, 20]))
        summaries = (
            summary_of(cluster_table, generated(draw(np.random.default_rng(seed), shape)), k)
            for seed, (*shape, k) in cases
        )
        report(f"Verdict on {name} noise", counted(summaries), "none")
    bbc, shuffled = SHARED / "data/text/bbc.parquet", SCRATCH / "shuffled.parquet"
    articles = pd.read_parquet(bbc)
    articles.assign(text=with_words_shuffled(articles.text)).to_parquet(shuffled)
    for name, job, source, k, target in [
        ("s1", cluster_table, SHARED / "data/points/s1.parquet", 15, "clear"),
        ("bbc", cluster_text, bbc, 5, "clear"),
        ("bbc with its words shuffled", cluster_text, shuffled, 5, "none"),
    ]:
        summaries = (summary_of(job, source, k, truth="label", seed=seed) for seed in SEEDS)
        report(f"Verdict on {name}", counted(summaries), target)


def auto_k():
    sets = [(cluster_table, "points", POINTS), (cluster_text, "text", TEXTS)]
    for job, folder, targets in sets:
        for name, target in targets.items():
            source = SHARED / f"data/{folder}/{name}.parquet"
            ks = [summary_of(job, source, "auto", truth="label", seed=seed)["k"] for seed in SEEDS]
            report(f"`-k auto` on {name}, by seed", ", ".join(map(str, ks)), target)


def generated_groups(count=60):
    """Gaussians of varied number, columns, size, gap, balance and shape."""
    errors, summaries = [], []
    for seed in range(1_000, 1_000 + count):
        pick = np.random.default_rng(seed).choice
        k = pick([2, 3, 4, 5, 7, 10, 14, 20, 30, 45])
        X, _ = groups(
            k,
            pick([2, 3, 5, 10, 30, 100]),
            max(40 * k, pick([300, 2_000, 20_000])),
            gap=pick([4, 5, 7, 12]),
            imbalance=pick([1, 1, 5, 20]),
            stretch=pick([1, 1, 2, 4]),
            seed=seed,
        )
        summaries.append(summary_of(cluster_table, generated(X), "auto"))
        errors.append(abs(summaries[-1]["k"] - k))
    exact, near = (sum(error <= most for error in errors) for most in (0, 1))
    report(f"`-k auto` on {count} generated tables", f"exact on {exact}, within 1 on {near}")
    report("Their verdicts", counted(summaries))


def range_on_corpus(rows=400_000):
    mine, summary = ours(corpus(rows), "2..20", repeat=2)
    theirs = peer("scikit_learn_loop", corpus(rows), 20)
    note = (
        f"chose {summary['k']} against {theirs.stdout.strip()}; "
        f"ARI {ari_in('ours-2..20'):.3f} against {ari_in('scikit_learn_loop-20'):.3f}"
    )
    compare("`-k 2..20`", mine.seconds, "a scikit-learn loop", theirs.seconds, "20x", note)


BENCHMARKS = [verdicts, auto_k, generated_groups, range_on_corpus]
