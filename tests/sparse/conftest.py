import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfTransformer


def _documents(count, topics, terms=3000, length=30, seed=0):
    """Return TF-IDF rows and their topics. Half of the words follow no topic."""
    rng = np.random.default_rng(seed)
    labels = np.sort(np.arange(count) % topics)
    odds = 1 / np.arange(5, terms + 5)
    ranks = rng.choice(terms, (count, length), p=odds / odds.sum())
    orders = np.array([rng.permutation(terms) for _ in range(topics + 1)])
    words = orders[np.where(rng.random(ranks.shape) < 0.5, labels[:, None], topics), ranks]
    entries = np.ones(words.size), (np.arange(words.size) // length, words.ravel())
    counts = sp.csr_matrix(entries, (count, terms))
    return TfidfTransformer(sublinear_tf=True).fit_transform(counts).astype(np.float32), labels


@pytest.fixture(scope="session")
def documents():
    return _documents
