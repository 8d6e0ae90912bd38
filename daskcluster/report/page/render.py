"""Fills the page's template, and keeps the page within its size."""

import base64
import hashlib
import json
from importlib.resources import files
from itertools import accumulate
from typing import Any

from jinja2 import Environment, StrictUndefined, Template

from daskcluster.report import charts, words
from daskcluster.report.escapes import printable
from daskcluster.report.numbers import counted, percent, score
from daskcluster.report.pictures import CLUSTERS_IN_CHART, largest
from daskcluster.report.words import Json

MOST_BYTES = 7_900_000
_PREVIEW_BYTES = 3_000_000
_CHARACTERS = 256  # Of a name or a quoted row.
_FACT_CHARACTERS = 16  # Times as many, for a sentence or the command.
_PROFILED_COLUMNS = 12
# These hold none of users' text, and the scripts need them whole.
_NEVER_CUT = {
    "form",
    "caption",
    "colours",
    "shapes",
    "hex",
    "level",
    "count",
    "share",
    "silhouette",
}
_SCRIPTS = ("elements.js", "charts.js", "map.js", "clusters.js", "main.js")


def render_report(summary: Json, pictures: Json) -> bytes:
    """Return the page. Long texts are cut shorter until it fits in `MOST_BYTES`."""
    template, data, texts = _template("report.html"), _data(summary, pictures), _texts(summary)
    script, style = "\n".join(map(_asset, _SCRIPTS)), _asset("report.css")
    fixed = {
        "script": script,
        "style": style,
        "script_hash": _hash(script),
        "style_hash": _hash(style),
        "previews": _previews(pictures.get("before_after", [])),
        "hidden_clusters": summary["k"] - len(pictures["ids"]),
    }
    characters = _CHARACTERS
    while True:
        # In a script element, only "<" can end the data early.
        packed = json.dumps(_cut(data, characters), ensure_ascii=False, separators=(",", ":"))
        shown = _cut(texts, characters * _FACT_CHARACTERS)
        page = template.render(data=packed.replace("<", r"\u003c"), **fixed, **shown).encode()
        if len(page) <= MOST_BYTES or characters == 1:
            return page
        characters = max(characters * MOST_BYTES // len(page) // 2, 1)


def render_notebook_view(summary: Json) -> str:
    """Return the verdict and the largest clusters, as HTML with no script."""
    clusters = summary["clusters"]
    rows = [
        {
            "numbers": [
                str(one["id"]),
                f"{one['size']:,}",
                percent(one["share"]),
                score(one["silhouette"]),
            ],
            "name": one["name"],
            "colour": one.get("hex"),
        }
        for at in largest([cluster["size"] for cluster in clusters], CLUSTERS_IN_CHART)
        for one in [clusters[at]]
    ]
    view = _texts(summary) | {"rows": rows, "more": len(clusters) - len(rows)}
    return _template("notebook.html").render(_cut(view, _CHARACTERS * _FACT_CHARACTERS))


def _texts(summary: Json) -> Json:
    """Return what the template writes itself, so that it can be read without scripts."""
    settings, inputs = summary["settings"], summary["settings"]["input"]
    source = inputs[0].rstrip("/").rpartition("/")[2] or inputs[0]
    chosen = {key: value for key, value in settings.items() if value not in (None, [])}
    return {
        "title": source + (f" and {len(inputs) - 1:,} more" if inputs[1:] else ""),
        "headline": words.headline(summary),
        "level": summary["verdict"]["level"],
        "verdict": words.VERDICTS[summary["verdict"]["level"]],
        "reason": summary["verdict"]["text"],
        "placed": words.placed_facts(summary),
        "quality": words.quality_facts(summary),
        "advice": words.advice_facts(summary),
        "drift": words.drift_facts(summary),
        "gates": words.gate_facts(summary),
        "rejected": any(gate["passed"] is False for gate in summary["gates"]),
        "input": words.describe_files(summary) + words.input_facts(summary),
        "settings": words.plain_facts(chosen),
        "versions": ", ".join(f"{name} {at}" for name, at in summary["versions"].items()),
        "repeat": summary["repeat"],
        "finished": summary["finished"].replace("T", " ").replace("+00:00", " UTC"),
        "quotes_rows": any(cluster["typical"] for cluster in summary["clusters"]),
    }


def _data(summary: Json, pictures: Json) -> Json:
    """Return what the scripts draw. Pictures refer to `clusters` by place."""
    by_id = {cluster["id"]: cluster for cluster in summary["clusters"]}
    clusters, features = [by_id[at] for at in pictures["ids"]], summary["features"]
    quality, components = [], []
    if choice := summary.get("choice_of_k"):
        quality += charts.choice_of_k(choice)
    if len(history := summary.get("inertia_by_pass", ())) > 1:
        quality.append(charts.inertia_by_pass(history))
    if "crosstab" in summary:
        names = {at: charts.label_of(cluster) for at, cluster in by_id.items()}
        quality.append(charts.crosstab(summary["crosstab"], names))
    if pictures["similarity"]:
        quality.append(charts.similarity(pictures["similarity"], clusters))
    if "loadings" in features:
        components = [
            charts.scree(features["explained_variance_ratio"]),
            *charts.loadings(features),
        ]
    drawn = ("map", "nearest", "borderline", "silhouettes", "dendrogram")
    return {
        **{key: pictures[key] for key in drawn},
        "clusters": [_cluster(cluster, summary) for cluster in clusters],
        "quality": quality,
        "components": components,
        "seconds": charts.seconds(summary["seconds"]),
    }


def _cluster(cluster: Json, summary: Json) -> Json:
    bars = None
    if cluster.get("terms"):
        bars = charts.top_terms(cluster)
    elif cluster.get("distinctive"):
        bars = charts.profile(cluster)
    return {
        **{key: cluster[key] for key in ("id", "name", "size", "typical")},
        "further": ", ".join(words.beyond_name(cluster)),
        "hex": cluster.get("hex"),
        "count": counted(cluster["size"], words.size_unit(summary)),
        "share": percent(cluster["share"]),
        "silhouette": score(cluster["silhouette"]),
        "is_new": cluster["id"] in summary.get("drift", {}).get("new", ()),
        "bars": bars,
        "facts": words.profile_facts(cluster)[:_PROFILED_COLUMNS],
    }


def _previews(pairs: list[Json]) -> list[Json]:
    sizes = accumulate(len(pair["before"]) + len(pair["after"]) for pair in pairs)
    return [
        pair | {"name": _cut(pair["name"], _CHARACTERS)}
        for pair, size in zip(pairs, sizes, strict=True)
        if size <= _PREVIEW_BYTES
    ]


def _cut(value: Any, characters: int) -> Any:
    """Return nested values with each text printable, and no longer than `characters`."""
    if isinstance(value, str):
        return printable(value[:characters]) + "…" * (len(value) > characters)
    if isinstance(value, dict):
        return {
            key: item if key in _NEVER_CUT else _cut(item, characters)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple) and value and not isinstance(value[0], int | float):
        return [_cut(item, characters) for item in value]
    return value


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _template(name: str) -> Template:
    rules = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return rules.from_string(_asset(name))


def _hash(content: str) -> str:
    return base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()
