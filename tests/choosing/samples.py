"""Generated rows whose true groups are known."""

import numpy as np
import pandas as pd

NOISE = {
    "uniform": lambda rng, shape: rng.random(shape),
    "gaussian": lambda rng, shape: rng.normal(size=shape),
    "correlated": lambda rng, shape: rng.normal(size=shape) @ rng.normal(size=(shape[1],) * 2),
    "skewed": lambda rng, shape: rng.exponential(size=shape),
    "long tails": lambda rng, shape: rng.standard_t(3, shape),
}


def groups(k, columns=4, rows=2_000, *, gap=8, imbalance=1, stretch=1, seed=0):
    """Return Gaussians at least `gap` of their widest deviations apart, and each row's group."""
    rng = np.random.default_rng(seed)
    centres, side = np.empty((0, columns)), gap / 2
    while len(centres) < k:
        centre = rng.uniform(-side, side, columns)
        if (np.linalg.norm(centres - centre, axis=1) >= gap).all():
            centres = np.vstack([centres, centre])
        else:
            side *= 1.002
    shares = float(imbalance) ** rng.random(k)
    truth = np.sort(rng.choice(k, rows, p=shares / shares.sum()))
    X = rng.normal(size=(rows, columns))
    for group in range(k):
        axes = np.linalg.qr(rng.normal(size=(columns, columns)))[0]
        widths = float(stretch) ** -rng.random(columns)
        X[truth == group] = X[truth == group] * widths @ axes + centres[group]
    return X, truth


def embeddings(k, rows=1_500, columns=128):
    """Return noisy vectors around `k` directions, which all share a common part."""
    rng = np.random.default_rng(k)
    directions = rng.normal(size=(k, columns)) + rng.normal(size=columns)
    noise = 1.5 * rng.normal(size=(rows, columns))
    return (directions[rng.integers(k, size=rows)] + noise).astype(np.float32)


def with_words_shuffled(documents, seed=0):
    """Return documents of the same lengths, among which all words are dealt out again."""
    words = [document.split() for document in documents]
    pool = np.array([word for document in words for word in document], object)
    np.random.default_rng(seed).shuffle(pool)
    return [" ".join(part) for part in np.split(pool, np.cumsum([*map(len, words)])[:-1])]


def write_table(path, X, **columns):
    pd.DataFrame(X).add_prefix("x").assign(**columns).to_parquet(path)
    return path
