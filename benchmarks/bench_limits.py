"""How near the main kernels come to this machine's memory and arithmetic limits, on all cores."""

import numpy as np
import pyarrow.parquet as pq

from benchmarks.harness import corpus, report, timed, workloads
from daskcluster import IncrementalPCA, KMeans, TfidfVectorizer, silhouette_score
from daskcluster.engine.blocks import Blocks
from daskcluster.text.rules import command_rules
from daskcluster.text.tokenizer import tokenize


def best(function):
    return timed(function, 4)[0]


def labelling(matrix, k):
    model = KMeans(k, random_state=0).fit(matrix[:5000])
    return best(lambda: model.predict(matrix))


def against_memory():
    values = np.ones(2**27, np.float32)
    limit = values.nbytes / best(Blocks.of(np.array_split(values, 16)).map(np.max).gather)
    report("Reading memory", f"{limit / 1e9:.1f} GB/s")

    def share(what, size, seconds):
        report(what, f"{size / seconds / 1e9:.2f} GB/s, {size / seconds / limit:.0%} of that")

    points = workloads().dense(4_000_000, 3, 16)
    share("Labelling 4,000,000 x 3, k=16", points.nbytes, labelling(points, 16))
    texts = pq.read_table(corpus(), columns=["text"])["text"][:100_000]
    words = Blocks.of(texts.chunks).map(tokenize, command_rules(language="english"))
    share("Tokenising", texts.nbytes, best(words.gather))
    matrix = TfidfVectorizer(stop_words="english", min_df=2, dtype=np.float32).fit_transform(texts)
    share("Labelling TF-IDF rows, k=20", 2 * matrix.data.nbytes, labelling(matrix, 20))


def against_arithmetic():
    square = np.ones((3000, 3000), np.float32)
    limit = 2 * len(square) ** 3 / best(lambda: square @ square)
    report("A float32 matrix product by OpenBLAS", f"{limit / 1e9:.0f} GFLOP/s")

    def share(what, operations, seconds):
        rate = operations / seconds
        report(what, f"{rate / 1e9:.0f} GFLOP/s, {rate / limit:.0%} of that")

    points = workloads().dense(200_000, 384, 256)
    share("Labelling 200,000 x 384, k=256", 2 * points.size * 256, labelling(points, 256))
    # These two products are symmetric, so half of each is enough.
    fitting = best(lambda: IncrementalPCA(8).fit(points))
    share("`IncrementalPCA` of 200,000 x 384", points.size * 384, fitting)
    rows, labels = points[:20_000], np.arange(20_000) % 10
    scoring = best(lambda: silhouette_score(rows, labels))
    share("Exact silhouette of 20,000 x 384", rows.size * len(rows), scoring)


BENCHMARKS = [against_memory, against_arithmetic]
