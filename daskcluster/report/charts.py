"""Lines, bars and grids from a summary. The page and `plot` each draw these three forms."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from daskcluster.report.numbers import percent, readable, score
from daskcluster.report.pictures import CLUSTERS_IN_CHART, largest
from daskcluster.report.words import Json

_COMPONENTS = 40
_LOADED_AXES = 6
_SETTLED = 0.999  # Of the inertia after the first pass.


def label_of(cluster: Json) -> str:
    """Return a cluster's id and name, as every picture labels it."""
    return f"{cluster['id']}  {cluster['name']}".strip()


def _line(title: str, axes: tuple[str, str], x: Sequence[int], series: Json, **marks: Any) -> Json:
    marked = {name: at for name, at in marks.items() if at is not None}
    return {"form": "line", "title": title, "axes": axes, "x": x, "series": series, "marks": marked}


def _bars(title: str, values: Mapping[str, float], notes: Sequence[str] = ()) -> Json:
    bars = {"labels": [*values], "values": [*values.values()], "notes": [*notes]}
    return {"form": "bars", "title": title, **bars}


def inertia_by_pass(history: Sequence[float]) -> Json:
    """Chart the inertia after each pass over all rows."""
    passes = [*range(1, len(history) + 1)]
    chart = _line("Inertia by pass", ("pass", "inertia"), passes, {"inertia": [*history]})
    if len(history) and history[-1] > _SETTLED * history[0]:
        chart["caption"] = "The start was already good, so the passes had little left to gain."
    return chart


def choice_of_k(choice: Json) -> list[Json]:
    """Chart the elbow, the silhouette, and the score and stability of the candidates for k."""
    table = {key: [row[key] for row in choice["table"]] for key in choice["table"][0]}
    ks, chosen = table["k"], choice["k"]

    def by_k(measure: str, **marks: Any) -> Json:
        title, series = f"{measure.capitalize()} by k", {measure: table[measure]}
        return _line(title, ("k", measure), ks, series, chosen=chosen, **marks)

    return [
        by_k("inertia", elbow=choice["elbow"]),
        by_k("silhouette"),
        by_k("stability") | {"caption": "How well the clusters come back in other samples."},
        by_k("score") | {"caption": "How much each k stands out. The highest is chosen."},
    ]


def scree(ratios: Sequence[float]) -> Json:
    """Chart the variance that each component explains, and all up to it."""
    shares = 100 * np.asarray(ratios[:_COMPONENTS])
    series = {"each": shares.tolist(), "cumulative": shares.cumsum().tolist()}
    numbers = [*range(1, len(shares) + 1)]
    return _line("Explained variance", ("component", "% of variance"), numbers, series)


def loadings(features: Json) -> list[Json]:
    """Chart the columns that make up each of the first components or factors."""
    axes = zip(features["names"], features["explained_variance_ratio"], strict=True)
    return [
        _bars(f"Loadings of {name}, {percent(ratio)} of variance", own, [*map(score, own.values())])
        for (name, ratio), own in zip(axes, features["loadings"][:_LOADED_AXES], strict=False)
    ]


def top_terms(cluster: Json) -> Json:
    """Chart the terms that set a cluster apart."""
    scores = dict(zip(cluster["terms"], cluster["term_scores"], strict=True))
    return _bars("Terms that set it apart", scores)


def profile(cluster: Json) -> Json:
    """Chart how far a cluster's most distinctive means lie from those of all rows."""
    traits = sorted(cluster["distinctive"], key=lambda trait: -trait["z"])
    notes = [f"{readable(one['mean'])} vs {readable(one['overall'])}" for one in traits]
    title = "Its means vs all rows; bars in deviations"
    return _bars(title, {trait["column"]: trait["z"] for trait in traits}, notes)


def crosstab(table: Json, names: Mapping[Any, str]) -> Json:
    """Chart clusters against classes, in an order that puts the matches on a diagonal."""
    counts = np.asarray(table["counts"])
    totals = counts.sum(axis=1)
    rows = largest(totals, CLUSTERS_IN_CHART)
    rows = np.roll(rows, -1) if table["ids"][rows[0]] == -1 else rows  # Unplaced rows go last.
    columns = largest(counts[rows].sum(axis=0), CLUSTERS_IN_CHART)
    counts = counts[np.ix_(rows, columns)]
    order = np.lexsort((-counts.max(axis=0), counts.argmax(axis=0)))
    ids = [table["ids"][row] for row in rows]
    caption = "Rows of each known class, shaded by their share of the cluster."
    if counts.size < np.size(table["counts"]) or table.get("other_classes"):
        caption += " Only the largest clusters and classes are shown."
    if table.get("withheld_rows"):
        caption += " --no-examples leaves out counts of one or two."
    return {
        "form": "grid",
        "title": "Clusters against known classes",
        "caption": caption,
        "counts": True,
        "rows": [names.get(at, "unplaced" if at == -1 else str(at)) for at in ids],
        "columns": [table["classes"][column] for column in columns[order]],
        "values": counts[:, order].tolist(),
        "shades": (counts[:, order] / totals[rows, None].clip(1)).round(3).tolist(),
    }


def similarity(table: Json, clusters: Sequence[Json]) -> Json:
    """Chart how alike the centres are. `table` refers to `clusters` by place."""
    values = np.asarray(table["values"], float)
    likeness = -values if table["measure"] == "distance" else values
    apart = ~np.eye(len(values), dtype=bool)
    others = likeness[apart]
    shades = ((likeness - others.min()) / (np.ptp(others) or 1)) ** 2  # Near pairs stand out.
    span = f"{readable(values[apart].min())} to {readable(values[apart].max())}"
    np.fill_diagonal(shades, 0)
    cells = np.where(apart, values, np.array(None))
    shown = [clusters[at] for at in table["clusters"]]
    which = "centres" if len(shown) == len(clusters) else f"the {len(shown)} largest clusters"
    return {
        "form": "grid",
        "title": "Similarity of centres",
        "caption": f"The {table['measure']} between {which}, {span}. Darker pairs are more alike.",
        "counts": False,
        "rows": [*map(label_of, shown)],
        "columns": [str(cluster["id"]) for cluster in shown],
        "values": cells.tolist(),
        "shades": shades.round(3).tolist(),
    }


def seconds(by_stage: Mapping[str, float]) -> Json:
    """Chart the time that each stage took."""
    return _bars("Time by stage", by_stage, [f"{taken:,.2f} s" for taken in by_stage.values()])
