"""Cluster a large corpus, table or set of images, on a laptop or a Dask cluster."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that the command line starts without scikit-learn or numba.
_HOME_OF = {
    "KMeans": "cluster.kmeans",
    "AgglomerativeClustering": "cluster.agglomerative",
    "choose_k": "cluster.choose_k",
    "IncrementalPCA": "decomposition.incremental_pca",
    "TruncatedSVD": "decomposition.truncated_svd",
    "FactorAnalysis": "decomposition.factor_analysis",
    "StandardScaler": "decomposition.standard_scaler",
    "whiten": "decomposition.whiten",
    "vq": "cluster.vq",
    "TfidfVectorizer": "text.vectorizer",
    "silhouette_score": "metrics.silhouette",
    "silhouette_samples": "metrics.silhouette",
    "silhouette_interval": "metrics.silhouette",
    "adjusted_rand_score": "metrics.agreement",
    "normalized_mutual_info_score": "metrics.agreement",
    "crosstab": "metrics.agreement",
    "calinski_harabasz_score": "metrics.dispersion",
    "davies_bouldin_score": "metrics.dispersion",
    "cosine_similarity": "metrics.similarity",
    "dominant_colors": "pipeline.images.dominant",
    "cluster_text": "pipeline.api",
    "cluster_table": "pipeline.api",
    "cluster_images": "pipeline.api",
    "assign": "pipeline.api",
    "load_model": "pipeline.model",
    "load_result": "pipeline.result",
}

__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module(f"{__name__}.plot")
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
