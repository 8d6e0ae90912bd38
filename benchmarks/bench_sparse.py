"""K-Means and SVD on the corpus's TF-IDF matrix, against scikit-learn."""

from functools import cache

import numpy as np
import pyarrow.parquet as pq
import scipy.sparse as sp
import sklearn.cluster
import sklearn.decomposition

from benchmarks.harness import compare, corpus, timed
from daskcluster import KMeans, TfidfVectorizer, TruncatedSVD


@cache
def tfidf(rows):
    documents = pq.read_table(corpus(), columns=["text"])["text"][:rows]
    settings = {"stop_words": "english", "min_df": 2, "sublinear_tf": True, "dtype": np.float32}
    return TfidfVectorizer(**settings).fit_transform(documents)


def inertia(matrix, labels):
    """The sum of squared distances to the means of the labels, in float64."""
    matrix, rows = matrix.astype(np.float64), np.arange(len(labels))
    sums = sp.csr_matrix((np.ones(len(labels)), (labels, rows))) @ matrix
    squares = np.ravel(sums.power(2).sum(axis=1))
    return matrix.power(2).sum() - (squares / np.bincount(labels).clip(1)).sum()


def lloyd(rows=100_000):
    matrix = tfidf(rows)
    for k, passes, target in ((20, 20, "5x"), (2, 10, "2x"), (200, 5, "2x")):
        start = matrix[np.random.default_rng(0).choice(rows, k, replace=False)].toarray()
        settings = {"init": start, "n_init": 1, "max_iter": passes, "tol": 0}
        ours, mine = timed(lambda k=k, s=settings: KMeans(k, **s).fit(matrix), repeat=3)
        peers = [
            sklearn.cluster.KMeans(k, algorithm=name, **settings) for name in ("lloyd", "elkan")
        ]
        theirs, peer = min(
            (timed(lambda peer=peer: peer.fit(matrix)) for peer in peers), key=lambda run: run[0]
        )
        excess = inertia(matrix, mine.labels_) / inertia(matrix, peer.labels_) - 1
        what = f"{passes} sparse Lloyd passes, {rows:,} documents, k={k}"
        name = f"scikit-learn's {peer.algorithm}"
        compare(what, ours, name, theirs, target, f"inertia {excess:+.3%}")
        ours, theirs = (timed(lambda f=fit: f.predict(matrix), 3)[0] for fit in (mine, peer))
        compare(f"Sparse `predict`, k={k}", ours, "scikit-learn", theirs, "2x")


def default_fit(rows=100_000, k=20):
    matrix = tfidf(rows)
    ours, mine = timed(lambda: KMeans(k, random_state=0).fit(matrix), repeat=2)
    theirs, peer = timed(lambda: sklearn.cluster.KMeans(k, random_state=0).fit(matrix))
    note = f"inertia {inertia(matrix, mine.labels_) / inertia(matrix, peer.labels_) - 1:+.2%}"
    compare(f"Sparse default fit, k={k}", ours, "scikit-learn", theirs, "2x", note)


def svd(rows=100_000, rank=100):
    matrix = tfidf(rows)
    mine = TruncatedSVD(rank, random_state=0)
    peer = sklearn.decomposition.TruncatedSVD(rank, random_state=0)
    ours, _ = timed(lambda: mine.fit_transform(matrix), repeat=2)
    theirs, _ = timed(lambda: peer.fit_transform(matrix))
    kept = [fit.explained_variance_ratio_.sum() for fit in (mine, peer)]
    note = f"keeps {kept[0]:.2%} of the variance against {kept[1]:.2%}"
    compare(f"`TruncatedSVD({rank})`, {rows:,} documents", ours, "scikit-learn", theirs, "2x", note)


BENCHMARKS = [lloyd, default_fit, svd]
