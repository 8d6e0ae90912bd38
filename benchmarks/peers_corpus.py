"""Peers' Parquet-to-Parquet recipes, each run as its own process.

python -m benchmarks.peers_corpus RECIPE INPUT OUT K
"""

import pickle
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq


def _write(table, labels, out):
    Path(out, "labels").mkdir(parents=True, exist_ok=True)
    pq.write_table(table.append_column("cluster", pa.array(labels)), f"{out}/labels/all.parquet")


def _fastest_pipeline(rows, k):
    import numpy as np
    from sklearn.cluster import MiniBatchKMeans
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline

    return make_pipeline(
        TfidfVectorizer(
            stop_words="english",
            min_df=2 if rows >= 100 else 1,
            max_features=2**16,
            sublinear_tf=True,
            dtype=np.float32,
        ),
        MiniBatchKMeans(k, batch_size=4096, random_state=0),
    )


def scikit_learn(source, out, k):
    """Its fastest recipe. The fitted pipeline is kept for `scikit_learn_assign`."""
    table = pq.read_table(source)
    pipeline = _fastest_pipeline(len(table), k)
    _write(table, pipeline.fit_predict(table["text"].to_pylist()), out)
    Path(out, "model.pickle").write_bytes(pickle.dumps(pipeline))


def scikit_learn_loop(source, out, most):
    """Vectorises once, fits each k from 2, and keeps and prints the one of best silhouette."""
    from sklearn.metrics import silhouette_score

    table = pq.read_table(source)
    vectorizer, kmeans = _fastest_pipeline(len(table), most)
    matrix = vectorizer.fit_transform(table["text"].to_pylist())
    fits = []
    for k in range(2, most + 1):
        labels = kmeans.set_params(n_clusters=k).fit_predict(matrix)
        # As many rows as daskcluster scores for each k.
        score = silhouette_score(matrix, labels, metric="cosine", sample_size=4_000, random_state=0)
        fits.append((score, k, labels))
    _, k, labels = max(fits)
    _write(table, labels, out)
    print(k)


def scikit_learn_assign(source, out, _k):
    table = pq.read_table(source)
    pipeline = pickle.loads(Path(out, "model.pickle").read_bytes())
    _write(table, pipeline.predict(table["text"].to_pylist()), out)


def spark(source, out, k):
    from pyspark.ml import Pipeline
    from pyspark.ml.clustering import KMeans
    from pyspark.ml.feature import (
        IDF,
        CountVectorizer,
        Normalizer,
        RegexTokenizer,
        StopWordsRemover,
    )
    from pyspark.sql import SparkSession

    session = (
        SparkSession.builder.master("local[*]")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.driver.memory", "12g")
        .config("spark.ui.enabled", "false")
        .getOrCreate()
    )
    frame = session.read.parquet(source)
    steps = [
        RegexTokenizer(inputCol="text", outputCol="words", pattern=r"\W+", minTokenLength=2),
        StopWordsRemover(inputCol="words", outputCol="terms"),
        CountVectorizer(inputCol="terms", outputCol="counts", minDF=2, vocabSize=2**16),
        IDF(inputCol="counts", outputCol="weights"),
        Normalizer(inputCol="weights", outputCol="features"),
    ]
    rows = Pipeline(stages=steps).fit(frame).transform(frame)
    rows = rows.select(*frame.columns, "features").cache()
    labelled = KMeans(k=k, seed=0, predictionCol="cluster").fit(rows).transform(rows)
    labelled.drop("features").write.mode("overwrite").parquet(f"{out}/labels")
    session.stop()


if __name__ == "__main__":
    recipe, source, out, k = sys.argv[1:]
    globals()[recipe](source, out, int(k))
