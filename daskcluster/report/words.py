"""A summary in words. The terminal and the page both say these."""

import re
from typing import Any

from daskcluster.report.numbers import byte_size, counted, listed, percent, readable, score

type Json = dict[str, Any]
type Facts = list[tuple[str, str]]  # A label, and what there is to say under it.

VERDICTS = {"clear": "Clear structure", "weak": "Weak structure", "none": "No structure"}
_DOMINANT_SHARE = 0.8
_POOR_FIT = 0.1
_NOTABLE_MOVE = 0.01  # Of the farthest.
_NOTABLE_DEVIATIONS = 0.5
_NEAR_ZERO = 0.1
_REASONS = 8
_MAX_SKIPPED_NAMES = 5
_GATE_LABELS = {True: "Gate passed", False: "Gate FAILED", None: "Gate not evaluated"}


def headline(summary: Json) -> str:
    """Say how many rows went into how many clusters."""
    placed = summary["rows"] - sum(summary["unassigned"].values())
    noun = "colour" if summary["kind"] == "image" else "cluster"
    unit = summary["features"].get("row_unit", "row")
    return f"{counted(placed, unit)} in {counted(summary['k'], noun)}"


def size_unit(summary: Json) -> str:
    """Return what a cluster's size counts."""
    return "pixel" if summary["kind"] == "image" else "row"


def describe_files(summary: Json) -> Facts:
    """Say how many files were read, and which were skipped and why."""
    if not (files := summary.get("files")):  # Earlier results lack the key.
        return []
    counts = {
        "labelled earlier": summary.get("appended", {}).get("earlier_files"),
        "skipped": files["skipped"],
    }
    others = "".join(f", {count:,} {state}" for state, count in counts.items() if count)
    return [("Files", f"{files['read']:,} read{others}"), *_describe_skipped(files)]


def _describe_skipped(files: Json) -> Facts:
    facts = []
    for reason, group in files["skipped_by_reason"].items():
        names = group["names"][:_MAX_SKIPPED_NAMES]
        text = ", ".join(names) or counted(group["count"], "file")
        if names and (omitted_count := group["count"] - len(names)):
            text += f" and {omitted_count:,} more"
        facts.append(("Skipped", f"{text}: {reason}"))
    return facts


def describe_plan(plan: Json) -> Facts:
    """Put the plan of a dry run into words."""
    facts = []
    for key, value in plan.items():
        facts += (
            _describe_skipped(plan) if key == "skipped_by_reason" else plain_facts({key: value})
        )
    return facts


def placed_facts(summary: Json) -> Facts:
    """Say how many rows could not be placed, and why."""
    unplaced, rows = summary["unassigned"], summary["rows"]
    if not (total := sum(unplaced.values())):
        return [("Unplaced", "none")]
    reasons = ", ".join(
        reason if count == total else f"{reason} ({count:,})" for reason, count in unplaced.items()
    )
    whole = counted(rows, summary["features"].get("row_unit", "row"))
    return [("Unplaced", f"{total:,} of {whole}, {percent(total / rows)}: {reasons}")]


def input_facts(summary: Json) -> Facts:
    """Say which columns were used and how, and why others were not."""
    features, facts = summary["features"], []
    if columns := features.get("columns"):
        facts.append(("Columns", listed(columns)))
    by_reason: dict[str, list[str]] = {}
    for name, reason in features.get("left_out", {}).items():
        by_reason.setdefault(reason, []).append(name)
    groups = [*by_reason.items()]
    facts += [("Left out", f"{listed(names, 5)}: {why}") for why, names in groups[:_REASONS]]
    if others := [name for _, names in groups[_REASONS:] for name in names]:
        facts.append(("Left out", f"{listed(others, 5)}: see summary.json"))
    if markers := features.get("missing_markers"):
        counts = [f"{name} ({counted(count, 'cell')})" for name, count in markers.items()]
        facts.append(("Missing", f"{listed(counts)}: not numbers, so read as missing"))
    if made := _features(features):
        facts.append(("Features", made))
    if tree := summary.get("hierarchy"):
        leaves = f"{tree['leaves']:,}"
        over = f"exact, over {leaves} rows" if tree["exact"] else f"over {leaves} micro-clusters"
        method = summary["settings"]["method"]
        facts.append(("Hierarchy", f"{method} linkage, {over}, cut at {readable(tree['cut'])}"))
    return facts


def _features(features: Json) -> str:
    parts = []
    if "terms" in features:
        parts.append(counted(features["terms"], "term"))
    parts += [
        f"{key} {features[key]}" for key in ("language", "scale", "space") if features.get(key)
    ]
    if ratios := features.get("explained_variance_ratio"):
        parts.append(f"reduced to {len(ratios):,}, with {percent(sum(ratios))} of the variance")
    return "; ".join(parts)


def quality_facts(summary: Json) -> Facts:
    """Give the silhouette, the agreement with known classes, and the reason for k."""
    silhouette = summary["silhouette"]
    if silhouette["value"] is None:
        words = f"none: {silhouette['reason']}"
    elif silhouette["method"] == "sampled":
        interval = f"{score(silhouette['low'])} to {score(silhouette['high'])}"
        words = f"{score(silhouette['value'])} (sampled; 95% interval {interval})"
    else:
        words = f"{score(silhouette['value'])} (exact)"
    if summary["kind"] == "text" and 0 < (silhouette["value"] or 0) < _NEAR_ZERO:
        words += "; on text, even distinct topics score near 0"
    facts = [("Silhouette", words)]
    if "ari" in summary:
        scores = f"ARI {score(summary['ari'])}, NMI {score(summary['nmi'])}"
        facts.append(("Agreement", f"{scores}, against {summary['settings']['truth']}"))
    if choice := summary.get("choice_of_k"):
        others = f" Runners-up: {listed(choice['runners_up'])}." if choice["runners_up"] else ""
        facts.append(("Choice of k", choice["reason"] + others))
    return facts


def drift_facts(summary: Json) -> Facts:
    """Say what changed since the earlier result."""
    drift = summary.get("drift")
    if not drift or drift.get("ids_start_afresh"):
        return []
    names = {cluster["id"]: cluster["name"] for cluster in summary["clusters"]}
    names |= {int(key): name for key, name in drift.get("gone_names", {}).items()}
    shares = {cluster["id"]: cluster["share"] for cluster in summary["clusters"]}

    def resized(at: int) -> str:
        return f"{at} ({percent(drift['share_before'][str(at)])} to {percent(shares[at])})"

    moved = sorted(drift.get("moved", {}).items(), key=lambda item: -(item[1] or 0))
    least_move = max([1e-6, *(_NOTABLE_MOVE * far for _, far in moved if far)])
    changes = {
        "New": [f"{at} ({names[at]})" for at in drift.get("new", ())],
        "Gone": [f"{at} ({names[at]})" for at in drift.get("gone", ())],
        "Split": [f"{one['from']} into {_joined(one['into'])}" for one in drift.get("split", ())],
        "Merged": [f"{_joined(one['from'])} into {one['into']}" for one in drift.get("merged", ())],
        "Grown": [*map(resized, drift["grown"])],
        "Shrunk": [*map(resized, drift["shrunk"])],
        "Moved": [
            f"centre {at} by {readable(far)}" for at, far in moved if far and far >= least_move
        ],
    }
    return [("Drift", _drift_measures(drift))] + [
        (label, listed(items, 6, "; ")) for label, items in changes.items() if items
    ]


def _joined(ids: list[int]) -> str:
    return " + ".join(map(str, ids))


def _drift_measures(drift: Json) -> str:
    worse = drift["worse_fit"]
    parts = [
        f"rows fit the earlier clusters {percent(abs(worse))} {'better' if worse < 0 else 'worse'}",
        f"shares shifted by {percent(drift['share_shift'])}",
    ]
    if "relabelled" in drift:
        parts.append(f"{percent(drift['relabelled'])} of rows changed cluster")
    if drift.get("unassigned"):
        parts.append(f"{percent(drift['unassigned'])} more of the rows are unassigned")
    if "unknown_terms" in drift:
        parts.append(f"{percent(drift['unknown_terms'])} of terms are unknown")
    return f"{percent(drift['amount'])}: {'; '.join(parts)}"


def gate_facts(summary: Json) -> Facts:
    """Give each gate's limit, the result's value, and the outcome."""
    facts = []
    for gate in summary.get("gates", ()):
        outcome = f"the result has {_value(gate['value'])}"
        if gate["passed"] is None:
            outcome = "there is nothing to measure it on"
        text = f"{gate['gate']} is {_value(gate['limit'])}; {outcome}"
        facts.append((_GATE_LABELS[gate["passed"]], text))
    return facts


def advice_facts(summary: Json) -> Facts:
    """Give the job's notes, and suggest what to try from what this result shows."""
    notes = [("Note", note) for note in summary["notes"]]
    return notes + [("Try next", step) for step in _next_steps(summary)]


def _next_steps(summary: Json) -> list[str]:
    kind, settings, level = summary["kind"], summary["settings"], summary["verdict"]["level"]
    if summary["command"] == "assign":
        stale = summary["drift"]["worse_fit"] > _POOR_FIT
        return ["These rows fit the model poorly. Cluster them with --previous."] * stale
    if kind == "image":
        return []
    largest = max(cluster["share"] for cluster in summary["clusters"])
    many_columns = len(summary["features"].get("columns", ())) > 2
    steps = {
        "Drop words that say nothing of a topic, with --stop-words.": (
            level != "clear" and kind == "text" and not settings["stop_words"]
        ),
        "Name only the columns that matter, with --columns.": (
            level != "clear" and kind == "table" and not settings["columns"] and many_columns
        ),
        "One cluster holds most rows. Raise -k to look inside it.": (
            summary["k"] > 1 and largest > _DOMINANT_SHARE
        ),
        "Raise --max-iter.": not summary["converged"],
    }
    return [step for step, applies in steps.items() if applies]


def beyond_name(cluster: Json) -> list[str]:
    """Return the terms or traits that come next after those in a cluster's name."""
    named = {part.split(" (")[0] for part in re.split("[,;] ", cluster["name"])}
    named |= {part.removeprefix("high ").removeprefix("low ") for part in named}
    traits = [
        f"{'high' if trait['z'] > 0 else 'low'} {trait['column']}"
        for trait in cluster.get("distinctive", ())
        if trait["column"] not in named and abs(trait["z"]) >= _NOTABLE_DEVIATIONS
    ]
    return traits[:3] or [term for term in cluster.get("terms", ()) if term not in named][:4]


def profile_facts(cluster: Json) -> Facts:
    """Say what the `--describe` columns hold in one cluster."""
    return [(column, _profile(found)) for column, found in cluster.get("described", {}).items()]


def _profile(profile: Json) -> str:
    if "values" in profile:
        return (
            ", ".join(f"{one['value']} {percent(one['share'])}" for one in profile["values"]) or "-"
        )
    if "terms" in profile:
        return ", ".join(profile["terms"]) or "-"
    return f"mean {readable(profile['mean'])} (overall {readable(profile['overall'])})"


def plain_facts(values: Json) -> Facts:
    """Put any keys and values into words, as for the settings."""
    return [
        (
            key.removesuffix("_bytes").replace("_", " ").capitalize(),
            byte_size(value) if key.endswith("_bytes") and value is not None else _value(value),
        )
        for key, value in values.items()
    ]


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return listed([f"{key}: {_value(item)}" for key, item in value.items()])
    if isinstance(value, list):
        return listed([*map(_value, value)])
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    return readable(value) if value is None or isinstance(value, float) else str(value)
