"""The terms that set a cluster of documents apart, and a name made from them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from daskcluster.engine.blocks import Blocks, add_up
from daskcluster.engine.rows import Matrix, Rows
from daskcluster.engine.sampling import derive_seed, row_draws
from daskcluster.metrics.dispersion import membership
from daskcluster.pipeline.redaction import MIN_ROWS

TERMS_PER_CLUSTER = 12
_TERMS_PER_NAME = 3


def distinctive_terms(
    profiles: NDArray[Any], sizes: NDArray[Any], words: Sequence[str], allowed: Matrix | None = None
) -> list[dict[str, float]]:
    """Return each cluster's words with their scores, best first.

    `profiles` is clusters x terms, each row any multiple of the cluster's mean TF-IDF. A term's
    score is its part in the divergence of the cluster from the corpus, so it must be both
    common in the cluster and rarer elsewhere. `allowed`, CSR of the same shape, limits each
    cluster to the terms for which it has an entry.
    """
    totals = np.maximum(profiles.sum(axis=1), np.finfo(np.float32).tiny)
    corpus = (sizes / max(sizes.sum(), 1) / totals).astype(profiles.dtype) @ profiles
    found = []
    for cluster, (profile, total) in enumerate(zip(profiles, totals, strict=True)):
        if allowed is None:
            present = np.flatnonzero(profile > 0)
        else:
            present = allowed.indices[allowed.indptr[cluster] : allowed.indptr[cluster + 1]]
            present = np.sort(present[profile[present] > 0])
        shares = profile[present] / total
        # The 1 keeps the order of frequency where a cluster is the whole corpus.
        scores = shares * np.log1p(shares / np.maximum(corpus[present], 1e-30))
        if len(scores) > TERMS_PER_CLUSTER:
            best = scores >= np.partition(scores, -TERMS_PER_CLUSTER)[-TERMS_PER_CLUSTER]
            present, scores = present[best], scores[best]
        order = np.argsort(-scores, kind="stable")[:TERMS_PER_CLUSTER]
        found.append({str(words[present[index]]): float(scores[index]) for index in order})
    return found


def find_shared_terms(
    tfidf: Rows, labels: Blocks[NDArray[np.int32]], sampling_rates: NDArray[np.float64]
) -> Matrix:
    """Return clusters x terms, with an entry where `MIN_ROWS` of a cluster's rows have the term.

    Each cluster's rows are sampled at its rate. A sample can miss a term, but never adds one.
    """
    counts = tfidf.blocks.map(_count_documents, labels, tfidf.starts, sampling_rates)
    return counts.reduce(add_up) >= MIN_ROWS


def _count_documents(
    tfidf: Matrix, labels: NDArray[np.int32], start: int, sampling_rates: NDArray[np.float64]
) -> Matrix:
    draws = row_draws(derive_seed(0, "profiles"), start, len(labels))
    sampled = np.flatnonzero(draws < sampling_rates[labels])
    occurs = tfidf[sampled]
    occurs.data[:] = 1
    ones = np.ones(len(sampled), occurs.dtype)
    return membership(labels[sampled], ones, len(sampling_rates)) @ occurs


def name_from(terms: Sequence[str]) -> str:
    """Join the leading terms, less any that repeats one: car and cars, York and New York."""
    chosen: list[str] = []
    for term in terms:
        if len(chosen) < _TERMS_PER_NAME and not any(_repeats(term, other) for other in chosen):
            chosen.append(term)
    return ", ".join(chosen)


def _repeats(term: str, other: str) -> bool:
    root = max(3, len(term) - 2, len(other) - 2)
    same_root = term[:root] == other[:root]
    return same_root or bool(set(term.split()) & set(other.split()))
