"""`--no-examples`: removes from a summary whatever rests on fewer than `MIN_ROWS` rows."""

import numpy as np

from daskcluster.pipeline.kind import Json
from daskcluster.pipeline.model import Model
from daskcluster.pipeline.redacted_model import (
    get_support,
    has_unknown_support,
    redact_descriptions,
)
from daskcluster.pipeline.redaction import MIN_ROWS
from daskcluster.pipeline.summary import Findings, plain
from daskcluster.report.numbers import counted


def is_redacted(summary: Json) -> bool:
    """Say whether a stored summary came from `redact_summary`."""
    return "withheld_clusters" in summary


def redact_summary(summary: Json, findings: Findings, earlier: Model | None) -> Json:
    """Return the redacted summary. It was built without quoted rows, from redacted profiles."""
    model, ids = findings.model, findings.model.identities.ids
    descriptions = _map_descriptions_by_id(model)
    # `assign` may put few rows into a cluster whose description rests on many training rows.
    small_ids = set(ids[findings.tallies.sizes < MIN_ROWS].tolist())
    withheld_ids = sorted(ids[get_support(model) < MIN_ROWS].tolist())
    unmeasured = {"silhouette": None, "mean_distance": None}
    redacted: Json = summary | {
        "clusters": [
            cluster
            | descriptions[cluster["id"]]
            | (unmeasured if cluster["id"] in small_ids else {})
            for cluster in summary["clusters"]
        ],
        "withheld_clusters": withheld_ids,
        "features": _redact_features(summary["features"], model.kind),
        "notes": [*summary["notes"], *_explain_redaction(model, len(withheld_ids))],
    }
    if withheld_ids and "hierarchy" in summary:  # The cut is just below such a cluster's merge.
        redacted["hierarchy"] = summary["hierarchy"] | {"cut": None}
    if findings.tallies.sizes.sum() < MIN_ROWS:
        redacted["inertia"] = None
    if (table := redacted.pop("crosstab", None)) and (table := _redact_crosstab(table))["classes"]:
        redacted["crosstab"] = table
    if earlier and "gone_names" in summary.get("drift", {}):
        redacted["drift"] = _redact_drift(summary["drift"], earlier, small_ids)
    return redacted


def _map_descriptions_by_id(model: Model) -> dict[int, Json]:
    return dict(zip(model.identities.ids.tolist(), plain(redact_descriptions(model)), strict=True))


def _redact_features(features: Json, kind: str) -> Json:
    """The offset in `axes` may be a minimum or a median. An image's name is a cell of its row."""
    kept = {key: value for key, value in features.items() if key != "axes"}
    return kept | {"left_out": {}} if kind == "image" and "left_out" in kept else kept


def _redact_crosstab(table: Json) -> Json:
    counts = np.array(table["counts"])
    published = np.where(counts >= MIN_ROWS, counts, 0)
    columns = np.flatnonzero(published.any(axis=0))
    return table | {
        "classes": [table["classes"][column] for column in columns],
        "counts": published[:, columns].tolist(),
        "other_classes": table["other_classes"] + counts.shape[1] - len(columns),
        "withheld_rows": int(counts.sum() - published.sum()),
    }


def _redact_drift(drift: Json, earlier: Model, small_ids: set[int]) -> Json:
    descriptions = _map_descriptions_by_id(earlier)
    return drift | {
        "gone_names": {key: descriptions[int(key)]["name"] for key in drift["gone_names"]},
        "moved": {key: value for key, value in drift["moved"].items() if int(key) not in small_ids},
    }


def _explain_redaction(model: Model, withheld_count: int) -> list[str]:
    notes = {
        f"--no-examples withholds {counted(withheld_count, 'cluster')} fitted to fewer than "
        f"{MIN_ROWS} rows. labels/ has their ids, but the model in this result does not, so it "
        "gives such rows the nearest other cluster.": withheld_count,
        "The model does not record how many rows its names, terms and means rest on, so "
        "--no-examples withholds them. Fit it again with --previous to show them.": (
            has_unknown_support(model)
        ),
    }
    return [note for note, applies in notes.items() if applies]
