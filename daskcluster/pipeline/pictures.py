"""Turns what a job found into the content of pictures.json."""

import numpy as np

from daskcluster.pipeline.kind import Json
from daskcluster.pipeline.model import Model
from daskcluster.pipeline.redaction import MIN_ROWS
from daskcluster.pipeline.summary import Findings
from daskcluster.report import pictures
from daskcluster.report.cluster_map import draw_map
from daskcluster.report.geometry import Scene


def prepare_pictures(summary: Json, findings: Findings, model: Model, *, with_rows: bool) -> Json:
    """Return the pictures' data, which refers to clusters by their index in its `ids`.

    `model` is the published one, which may lack some of the clusters in `findings`.
    """
    examples, sizes, ids = findings.examples, findings.tallies.sizes, findings.model.identities.ids
    published = np.flatnonzero(np.isin(ids, model.identities.ids))
    by_id = np.argsort(model.identities.ids)
    shown_in_model = by_id[pictures.largest(sizes[published][by_id], pictures.CLUSTERS_ON_MAP)]
    shown = published[shown_in_model]
    map_index = np.full(len(sizes), -1)
    map_index[shown] = np.arange(len(shown))
    # The sample sets the map's origin, so even rows that are not drawn can be read from it.
    has_enough_rows = sizes >= (0 if with_rows else MIN_ROWS)
    sampled = np.flatnonzero(((map_index >= 0) & has_enough_rows)[examples.picks.centre])
    scene = Scene(
        examples.matrix[sampled],
        map_index[examples.picks.centre[sampled]],
        model.partition.centres[shown_in_model],
        sizes[shown],
        model.encoder.metric,
        lambda matrix: map_index[published[model.nearest(matrix)[0]]],
    )
    # A neighbour map finds clumps even in noise, where a linear projection shows it as it is.
    may_arrange = summary["verdict"]["level"] != "none"
    features = summary["features"] if with_rows else _redact_offset(summary["features"], model)
    drawn = draw_map(scene, features, may_arrange=may_arrange, with_rows=with_rows)
    if model.kind == "image":
        drawn["colours"] = [model.descriptions[centre]["hex"] for centre in shown_in_model]
        drawn["shapes"] = ["circle"] * len(shown)
    if quotes := findings.written.quotes:
        drawn["points"] |= {
            "row": [quotes[at][0] for at in sampled],
            "text": [quotes[at][1] for at in sampled],
        }
    silhouette, typical = findings.silhouette, examples.typical[sampled]
    quantiles = np.where(has_enough_rows[shown, None], silhouette.quantiles[shown], np.nan)
    dendrogram = None
    if model.linkage is not None and (tree := findings.model.partition.tree):
        leaf_clusters, cut = (
            map_index[tree["leaf_clusters"]],
            summary.get("hierarchy", {}).get("cut"),
        )
        dendrogram = pictures.dendrogram(model.linkage, leaf_clusters, len(sizes), cut)
    return {
        "ids": ids[shown].tolist(),
        "map": drawn,
        "nearest": pictures.nearest_clusters(scene),
        "borderline": pictures.borderline_rows(scene, typical) if quotes else None,
        "similarity": pictures.similarity(scene),
        "silhouettes": pictures.silhouettes(quantiles, scene.sizes, silhouette.value),
        "dendrogram": dendrogram,
        "before_after": findings.written.previews,
    }


def _redact_offset(features: Json, model: Model) -> Json:
    """Take the axes' offset from the redacted model. An ignored feature's own is its few cells."""
    if "axes" not in features or (origin := model.encoder.to_state()["origin"]) is None:
        return features
    return features | {"axes": features["axes"] | {"offset": origin}}
