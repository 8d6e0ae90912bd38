"""Draws the lines, bars and grids that `report.charts` prepares."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from rich.cells import cell_len

from daskcluster.plot.figures import INK, Destination, literal, panels
from daskcluster.report.numbers import readable
from daskcluster.report.words import Json

_BLUE, _ORANGE = "#2467ad", "#c96a00"
_ROOMY_COLUMNS = 8
_LETTER_INCHES = 0.075


def draw_lines(charts: Sequence[Json], save: Destination) -> Figure:
    """Draw each line chart in a panel."""
    with panels(len(charts), (4.4, 3.2), save) as (figure, axes):
        for ax, chart in zip(axes, charts, strict=True):
            _lines(ax, chart)
    return figure


def _lines(ax: Any, chart: Json) -> None:
    styles = [(_BLUE, "o-"), (_ORANGE, "s--")]
    for (name, values), (colour, style) in zip(chart["series"].items(), styles, strict=False):
        ax.plot(chart["x"], np.array(values, float), style, color=colour, label=name, markersize=4)
    for (name, at), dashes in zip(chart["marks"].items(), ("--", ":"), strict=False):
        ax.axvline(at, color=INK, linestyle=dashes, linewidth=1, label=f"{name}: {at}")
    ax.set(title=chart["title"], xlabel=chart["axes"][0], ylabel=chart["axes"][1])
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if len(chart["series"]) > 1 or chart["marks"]:
        ax.legend(edgecolor="none")


def draw_bars(charts: Sequence[Json], measure: str, save: Destination) -> Figure:
    """Draw each bar chart in a panel. `measure` is what the lengths mean."""
    longest = max(len(chart["values"]) for chart in charts)
    with panels(len(charts), (4.4, 0.9 + 0.2 * longest), save) as (figure, axes):
        for ax, chart in zip(axes, charts, strict=True):
            ax.sharex(axes[0])
            places = range(len(chart["values"]))
            colours = [_ORANGE if value < 0 else _BLUE for value in chart["values"]]
            ax.barh(places, chart["values"], color=colours)
            ax.set_yticks(places, [literal(label, 24) for label in chart["labels"]])
            for place, note in enumerate(chart["notes"]):
                beside = ax.get_yaxis_transform()
                ax.text(1.02, place, note, transform=beside, va="center", size="small")
            ax.set(title=literal(chart["title"]), xlabel=measure)
            ax.xaxis.set_major_locator(MaxNLocator(4))
            ax.set_ylim(longest - 0.4, -0.6)
    return figure


def draw_grid(chart: Json, save: Destination) -> Figure:
    """Draw a shaded table."""
    rows, columns = (list(map(literal, chart[side])) for side in ("rows", "columns"))
    roomy = len(columns) <= _ROOMY_COLUMNS
    upright = max(map(len, columns)) > (6 if roomy else 3)
    left, below = (_LETTER_INCHES * max(map(cell_len, names)) for names in (rows, columns))
    width = max(left + 1 + (0.55 if roomy else 0.33) * len(columns), 5)
    size = width, 1.4 + below * upright + 0.26 * len(rows)
    with panels(1, size, save) as (figure, [ax]):
        ax.imshow(chart["shades"], cmap="Blues", vmin=0, vmax=1, aspect="auto")
        ax.set_xticks(range(len(columns)), columns, rotation=90 * upright)
        ax.set_yticks(range(len(rows)), rows)
        for (row, column), shade in np.ndenumerate(chart["shades"]):
            value = chart["values"][row][column]
            if value and (roomy or (chart["counts"] and shade >= 0.05)):
                style = {"ha": "center", "va": "center", "size": "small" if roomy else "x-small"}
                ax.text(column, row, readable(value), color="w" if shade > 0.65 else INK, **style)
        ax.set(title=chart["title"])
        figure.supxlabel(chart["caption"], size="small", wrap=True)
    return figure
