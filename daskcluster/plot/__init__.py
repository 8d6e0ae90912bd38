"""The report's pictures as Matplotlib figures, from a result or a fitted estimator.

A result is a `Result`, or the path of one. Each function returns a figure, which shows itself in
a notebook, and writes it to `save` in the format that the name ends in, such as PNG or SVG.
"""

from importlib.util import find_spec

if find_spec("matplotlib") is None:
    raise ModuleNotFoundError(
        "daskcluster.plot needs Matplotlib. Install it with: pip install 'daskcluster[plot]'",
        name="matplotlib",
    )

from daskcluster.plot.contents import loadings, palette, profiles, scree, top_terms
from daskcluster.plot.maps import decision_regions, iterations, scatter
from daskcluster.plot.quality import crosstab, dendrogram, elbow, inertia, silhouette, similarity

__all__ = [
    "crosstab",
    "decision_regions",
    "dendrogram",
    "elbow",
    "inertia",
    "iterations",
    "loadings",
    "palette",
    "profiles",
    "scatter",
    "scree",
    "silhouette",
    "similarity",
    "top_terms",
]
