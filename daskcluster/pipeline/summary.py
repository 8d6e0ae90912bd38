"""Gathers what a job found into the content of summary.json."""

import json
import shlex
import sys
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import to_json

from daskcluster import __version__
from daskcluster.cluster.verdict import Verdict
from daskcluster.io.failures import redact
from daskcluster.metrics.contingency import Contingency
from daskcluster.metrics.silhouette import Silhouette
from daskcluster.pipeline.drift import add_unassigned_drift
from daskcluster.pipeline.examples import Examples
from daskcluster.pipeline.file_counts import summarize_files
from daskcluster.pipeline.job import Job
from daskcluster.pipeline.kind import Json
from daskcluster.pipeline.labels import Written
from daskcluster.pipeline.model import Model
from daskcluster.pipeline.result import FORMAT_VERSION
from daskcluster.pipeline.settings import ClusterSettings, Settings
from daskcluster.pipeline.tallies import Tallies

_CROSSTAB_CLASSES = 100
_LIBRARIES = ("dask", "numba", "numpy", "pyarrow", "scipy")


class Findings(NamedTuple):
    """Lists and arrays have an entry for each centre, in the fit's order."""

    model: Model
    tallies: Tallies
    silhouette: Silhouette
    verdict: Verdict
    profiles: list[Json]
    examples: Examples
    written: Written


def summarise(job: Job, features: Json, findings: Findings, facts: Json) -> Json:
    """Return the summary as plain JSON values. docs/formats.md describes its keys."""
    model, written, prefix = findings.model, findings.written, job.layout.prefix
    unplaced = zip(model.encoder.reasons, written.by_reason[1:], strict=True)
    silhouette = findings.silhouette._asdict()
    summary = {
        "format_version": FORMAT_VERSION,
        "command": job.settings.command,
        "kind": model.kind,
        "files": summarize_files(job.kind.source, job.settings, job.has_nothing_new),
        "rows": written.rows,
        "unassigned": {reason: count for reason, count in unplaced if count},
        "k": len(model.descriptions),
        "metric": model.encoder.metric,
        "inertia": findings.tallies.inertia.sum(),
        "passes": 0,
        "converged": True,
        "silhouette": {
            key: silhouette[key] for key in ("value", "low", "high", "method", "reason")
        },
        "verdict": findings.verdict._asdict(),
        **_agreement(written.agreement),
        **facts,
        "ids": "continued" if job.earlier else "fresh",
        "earlier_model": job.earlier and job.earlier.loaded_from,
        "line": model.identities.line,
        "label_columns": {"cluster": f"{prefix}cluster", "distance": f"{prefix}distance"},
        "features": features,
        "clusters": _clusters(findings),
        "settings": _redacted(job.settings.model_dump(mode="json", by_alias=True)),
        "repeat": _command_line(job.settings),
        "versions": {"daskcluster": __version__, **_library_versions()},
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
    }
    if isinstance(job.settings, ClusterSettings) and job.settings.previous and not job.earlier:
        summary["drift"] = {"amount": 0.0, "ids_start_afresh": True}
    if features.get("per_image"):
        summary["palettes"] = [
            {"name": one["name"], "palette": one["palette"]} for one in written.previews
        ]
    if appended := job.appended():
        summary["appended"] = appended
    if job.earlier:
        summary["drift"] = add_unassigned_drift(summary, job.earlier_unassigned_share)
    summary["notes"] = [*job.notes, *_notes(job, summary)]
    return dict(plain(summary))


def plain(value: Any) -> Any:
    """Return NumPy's values as Python's, and NaN as None."""
    return json.loads(to_json(value, inf_nan_mode="null", fallback=lambda item: item.tolist()))


def _clusters(findings: Findings) -> list[Json]:
    model, tallies, picks = findings.model, findings.tallies, findings.examples.picks
    typical: list[list[Json]] = [[] for _ in model.descriptions]
    if quotes := findings.written.quotes:
        chosen = np.flatnonzero(findings.examples.typical)
        for at in chosen[np.argsort(picks.distance[chosen], kind="stable")]:
            row, text = quotes[at]
            typical[picks.centre[at]].append({"row": row, "text": text})
    shares = tallies.sizes / max(int(tallies.sizes.sum()), 1)
    return [
        {
            "id": model.identities.ids[centre],
            "size": tallies.sizes[centre],
            "share": shares[centre],
            **model.descriptions[centre],
            "silhouette": findings.silhouette.per_cluster[centre],
            "mean_distance": tallies.mean_distance[centre] if tallies.rows[centre] else None,
            "typical": typical[centre],
            **({"described": findings.profiles[centre]} if findings.profiles[centre] else {}),
        }
        for centre in np.argsort(model.identities.ids)
    ]


def _agreement(table: Contingency | None) -> Json:
    """Unplaced rows count as one more cluster, so leaving rows out cannot raise a score."""
    if table is None:
        return {}
    if not table.total:
        return {"ari": None, "nmi": None}
    commonest = np.sort(np.argsort(-table.counts.sum(axis=0), kind="stable")[:_CROSSTAB_CLASSES])
    crosstab = {
        "ids": table.row_labels,
        "classes": [str(label) for label in table.column_labels[commonest]],
        "counts": table.counts[:, commonest].toarray(),
        "other_classes": len(table.column_labels) - len(commonest),
    }
    return {"ari": table.ari(), "nmi": table.nmi(), "crosstab": crosstab}


def _notes(job: Job, summary: Json) -> list[str]:
    asked, found = summary["settings"].get("k"), summary["k"]
    cluster, distance = summary["label_columns"].values()
    empty_row_count = job.kind.source.empty_row_count
    notes = {
        f"There are {found} clusters, not {asked}: the rows hold only that many distinct points.": (
            isinstance(asked, int) and found < asked
        ),
        f"The input has its own cluster or distance, so the new columns are {cluster} and "
        f"{distance}.": job.layout.prefix,
        "The ids are colours of all images together. Each one's own are in the column palette.": (
            "palettes" in summary
        ),
        "Colours that shade into each other seldom form groups. The palette is no worse for it.": (
            summary["kind"] == "image" and summary["verdict"]["level"] != "clear"
        ),
        f"Skipped {empty_row_count:,} CSV row(s) in which every field is empty.": empty_row_count,
        "K-Means stopped at --max-iter before it converged.": not summary["converged"],
        "--previous found no finished result, so ids start afresh.": (
            "ids_start_afresh" in summary.get("drift", {})
        ),
        f"Resumed an interrupted run at pass {summary.get('resumed_at_pass')}.": (
            "resumed_at_pass" in summary
        ),
    }
    return [note for note, applies in notes.items() if applies]


def _redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _redacted(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_redacted(item) for item in value]
    return redact(value) if isinstance(value, str) else value


def _command_line(settings: Settings) -> str:
    given = _redacted(settings.model_dump(mode="json", by_alias=True, exclude_defaults=True))
    words = ["daskcluster", settings.command, *given.pop("input"), "-o", given.pop("output")]
    for key, value in reversed(given.items()):
        flag = "-k" if key == "k" else f"--{key.replace('_', '-')}"
        if isinstance(value, bool):
            words.append(flag if value else f"--no-{key}")
        elif key == "column":
            words += [word for name in value for word in (flag, name)]
        elif isinstance(value, list):
            items = (f'"{item}"' if "," in str(item) else str(item) for item in value)
            words += [flag, (".." if key == "ngrams" else ",").join(items)]
        else:
            words += [flag, str(value)]
    return shlex.join(words)


def _library_versions() -> dict[str, str]:
    return {name: sys.modules[name].__version__ for name in _LIBRARIES}
