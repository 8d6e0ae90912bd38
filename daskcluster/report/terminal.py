"""A result's summary, on stdout."""

from collections.abc import Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from daskcluster.report import words
from daskcluster.report.escapes import printable
from daskcluster.report.numbers import counted, percent, readable, score
from daskcluster.report.words import Facts, Json

_CLUSTERS_ON_A_SCREEN = 50
_WIDEST_LABEL = 24
_ASIDE = "  ("  # Opens the end of a line, which gives way if there is no room.
_STRIP_WIDTH = 40
_COLOURS_IN_A_STRIP = 16
_VERDICT_STYLES = {"clear": "bold green", "weak": "bold yellow", "none": "bold red"}


class _Screen:
    """Prints users' text as it is. Lines are fitted to a terminal, and left whole in a pipe."""

    def __init__(self) -> None:
        self._console = Console(force_jupyter=False)
        self.is_terminal = self._console.is_terminal
        self._can_elide = not self._console.options.ascii_only
        self.has_colour = bool(self._console.color_system) and not self._console.no_color

    def text(self, content: str, style: str = "") -> Text:
        return Text().append(printable(content, self._console.encoding), style)

    def line(self, content: str, style: str = "") -> None:
        self.show(self.text(content, style))

    def facts(self, facts: Facts, styles: dict[str, str] | None = None) -> None:
        """Print each label once, with what is said under it wrapped beside it."""
        labels = [self.text(label, "bold") for label, _ in facts]
        width = min(max((label.cell_len for label in labels), default=0), _WIDEST_LABEL) + 2
        lines = []
        for at, (label, content) in enumerate(facts):
            is_first = not at or facts[at - 1][0] != label
            said = self.text(content, (styles or {}).get(label, "") if is_first else "")
            room = max(self._console.width - width, 20)
            margin = labels[at] if is_first else Text()
            for part in said.wrap(self._console, room) if self.is_terminal else [said]:
                lines.append(margin + " " * max(width - margin.cell_len, 2) + part)
                margin = Text()
        self.show(*lines)

    def table(self, heads: Sequence[str], rows: Sequence[tuple[Sequence[str], Text]]) -> None:
        """Print numbers aligned to the right, and then a last column of words."""
        rows = [(heads[:-1], self.text(heads[-1])), *rows]
        widths = [max(map(cell_len, cells)) for cells in zip(*(r[0] for r in rows), strict=True)]
        lines = [
            Text("  ".join([*map(str.rjust, cells, widths, strict=True), ""])) + end
            for cells, end in rows
        ]
        lines[0].stylize("bold")
        for line in lines if self.is_terminal else ():
            _shorten_aside(line, self._console.width)
            line.truncate(self._console.width, overflow="ellipsis" if self._can_elide else "crop")
        self.show(*lines)

    def gap(self) -> None:
        self._console.line()

    def show(self, *lines: Text) -> None:
        for line in lines:
            line.rstrip()
        if lines:
            self._console.print(Text("\n").join(lines), soft_wrap=True)


def _shorten_aside(line: Text, width: int) -> None:
    """Drop the last items of a list in brackets, so that none is cut in two."""
    start = line.plain.rfind(_ASIDE)
    while 0 <= start < len(line) and line.cell_len > width:
        end = max(line.plain.rfind(", "), start)
        line.right_crop(len(line) - end)
        line.append(")" * (end > start), "dim")


def print_summary(summary: Json) -> None:
    """Print what a job found, or the plan of a dry run."""
    screen = _Screen()
    if "plan" in summary:
        screen.line("Dry run: nothing was written.", "bold")
        screen.facts(words.describe_plan(summary["plan"]))
        return
    screen.line(words.headline(summary), "bold")
    screen.facts(
        words.describe_files(summary) + words.placed_facts(summary) + words.input_facts(summary)
    )
    screen.gap()
    if "choice_of_k" in summary:
        _print_candidates(screen, summary["choice_of_k"])
        screen.gap()
    _print_clusters(screen, summary)
    screen.gap()
    if summary.get("palettes"):
        _print_palettes(screen, summary["palettes"])
        screen.gap()
    verdict = summary["verdict"]
    facts = [
        ("Verdict", words.VERDICTS[verdict["level"]]),
        ("Verdict", verdict["text"]),
        *words.quality_facts(summary),
        *words.drift_facts(summary),
        *words.gate_facts(summary),
        *words.advice_facts(summary),
        ("Result", summary["settings"]["output"]),
    ]
    screen.facts(facts, {"Verdict": _VERDICT_STYLES[verdict["level"]], "Gate FAILED": "bold red"})


def _print_candidates(screen: _Screen, choice: Json) -> None:
    measures, rows = ("silhouette", "stability", "score"), []
    for row in choice["table"]:
        marks = {"chosen": row["k"] == choice["k"], "elbow": row["k"] == choice["elbow"]}
        cells = [str(row["k"]), readable(row["inertia"], 4)]
        cells += [score(row[measure]) for measure in measures]
        rows.append((cells, screen.text(", ".join(filter(marks.get, marks)), "bold")))
    screen.table(["k", "inertia", *measures, ""], rows)


def _print_clusters(screen: _Screen, summary: Json) -> None:
    clusters = shown = summary["clusters"]
    if screen.is_terminal and len(clusters) > _CLUSTERS_ON_A_SCREEN:
        shown = sorted(clusters, key=lambda cluster: -cluster["size"])[:_CLUSTERS_ON_A_SCREEN]
    rows = [
        (
            [str(one["id"]), f"{one['size']:,}", percent(one["share"]), score(one["silhouette"])],
            _title(screen, one) + screen.text(_beyond_name(one), "dim"),
        )
        for one in shown
    ]
    screen.table(["id", words.size_unit(summary) + "s", "share", "silhouette", "name"], rows)
    if hidden := len(clusters) - len(shown):
        screen.line(f"and {hidden:,} smaller: `daskcluster show OUT | less`")


def _print_palettes(screen: _Screen, images: list[Json]) -> None:
    """Print a strip for each image, in which a colour is as wide as its share."""
    screen.line("Own palettes of the first images", "bold")
    for image in images:
        strip = [
            (" " * max(1, round(_STRIP_WIDTH * one["share"])), f"on {one['hex']}")
            if screen.has_colour
            else f"{one['hex']} {percent(one['share'])} "
            for one in image["palette"][:_COLOURS_IN_A_STRIP]
        ]
        screen.show(Text.assemble(*strip, " ", screen.text(image["name"])))


def _title(screen: _Screen, cluster: Json) -> Text:
    if "hex" not in cluster:
        return screen.text(cluster["name"])
    swatch = Text.assemble(("    ", f"on {cluster['hex']}"), " ") if screen.has_colour else Text()
    return swatch + screen.text(f"{cluster['hex']} {cluster['name']}")


def _beyond_name(cluster: Json) -> str:
    others = words.beyond_name(cluster)
    return f"{_ASIDE}{', '.join(others)})" if others else ""


def print_cluster(summary: Json, cluster: Json) -> None:
    """Print one cluster: what sets it apart, and its most typical rows."""
    screen = _Screen()
    screen.show(screen.text(f"Cluster {cluster['id']}: ", "bold") + _title(screen, cluster))
    size = counted(cluster["size"], words.size_unit(summary))
    facts = [
        ("Size", f"{size}, {percent(cluster['share'])}"),
        ("Silhouette", score(cluster["silhouette"])),
        ("Distance", f"{readable(cluster['mean_distance'])} from the centre, on average"),
    ]
    if cluster.get("terms"):
        facts.append(("Terms", ", ".join(cluster["terms"])))
    screen.facts(facts + words.profile_facts(cluster))
    if distinctive := cluster.get("distinctive"):
        screen.gap()
        rows = [
            (
                [readable(one["mean"], 4), readable(one["overall"], 4), f"{one['z']:+.2f}"],
                screen.text(one["column"]),
            )
            for one in distinctive
        ]
        screen.table(["mean", "overall", "deviations", "column"], rows)
    if cluster["typical"]:
        screen.gap()
        screen.line("Most typical rows", "bold")
        screen.facts([(f"row {one['row']}", one["text"]) for one in cluster["typical"]])
