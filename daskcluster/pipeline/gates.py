"""Checks a result against the job's gates."""

from typing import Any

from daskcluster.pipeline.drift import get_unassigned_share
from daskcluster.pipeline.settings import Gates

_VERDICTS = ["none", "weak", "clear"]


def check_gates(gates: Gates, summary: dict[str, Any]) -> list[dict[str, Any]]:
    """Return each gate that is set, with its limit, the result's value and whether it passed.

    A gate that has nothing to measure is not evaluated: its `value` and `passed` are None.
    """
    drift = summary.get("drift", {})
    values = {
        "min_rows": summary["rows"],
        "max_unassigned": get_unassigned_share(summary),
        "min_verdict": summary["verdict"]["level"],
        "min_silhouette": summary["silhouette"]["value"],
        "max_cluster_share": max(cluster["share"] for cluster in summary["clusters"]),
        "max_drift": drift.get("amount"),
    }
    measured = dict(values) if summary["rows"] else {"min_rows": 0}
    if drift.get("ids_start_afresh"):
        del measured["max_drift"]
    return [
        {
            "gate": gate,
            "limit": limit,
            "value": measured.get(gate),
            "passed": _meets(gate, measured[gate], limit) if gate in measured else None,
        }
        for gate in values
        if (limit := getattr(gates, gate)) is not None
    ]


def _meets(gate: str, value: Any, limit: Any) -> bool:
    if value is None:
        return False
    if gate == "min_verdict":
        value, limit = _VERDICTS.index(value), _VERDICTS.index(limit)
    return bool(value >= limit if gate.startswith("min_") else value <= limit)


def failures_in_words(checked: list[dict[str, Any]]) -> str:
    """Return the failed gates as one phrase, which is empty if all passed."""
    return "; ".join(
        f"{gate['gate']} is {gate['limit']} and the result has {_short(gate['value'])}"
        for gate in checked
        if gate["passed"] is False
    )


def _short(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)
