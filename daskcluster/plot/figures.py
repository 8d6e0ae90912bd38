"""Makes, styles and saves figures, without pyplot's global state."""

import io
import math
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from daskcluster.report.escapes import printable

type Destination = str | os.PathLike[str] | None
INK = "#1c2430"

_PANELS_ACROSS = 3
# Matplotlib's own font has no Chinese, Japanese or Korean. It falls back on any of these.
_FALLBACK_FONTS = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Hiragino Sans"),
    *("Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS"),
)
_STYLE: dict[Any, Any] = {
    "axes.formatter.limits": (-4, 7),
    "axes.formatter.useoffset": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": "medium",
    "figure.constrained_layout.h_pad": 0.09,
    "figure.constrained_layout.w_pad": 0.14,
    "font.size": 9,
    "text.parse_math": True,  # Which `literal` counts on.
    "text.usetex": False,
}
# `rc_context` saves and restores the global rcParams, so concurrent calls could leave `_STYLE` set.
_STYLE_LOCK = threading.RLock()


class Picture(Figure):
    """A figure that a notebook shows even if pyplot has never been imported."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def literal(text: object, characters: int = 40) -> str:
    """Return users' text, shortened, so that Matplotlib draws it as it is."""
    whole = str(text)
    short = whole if len(whole) <= characters else whole[: characters - 1] + "…"
    return printable(short).replace("$", r"\$")


@contextmanager
def panels(
    count: int, size: tuple[float, float], save: Destination, **options: Any
) -> Iterator[tuple[Figure, list[Any]]]:
    """Yield a figure and `count` axes of `size` inches, to draw on. Then save the figure."""
    installed = fontManager.get_font_names()
    fallbacks = [name for name in _FALLBACK_FONTS if name in installed]
    across = 2 if count == 4 else min(count, _PANELS_ACROSS)
    down = math.ceil(count / across)
    with _STYLE_LOCK, matplotlib.rc_context(_STYLE):
        matplotlib.rcParams["font.family"] = [*matplotlib.rcParams["font.family"], *fallbacks]
        figure = Picture((size[0] * across, size[1] * down), dpi=120, layout="constrained")
        yield figure, [figure.add_subplot(down, across, at + 1, **options) for at in range(count)]
        if save is not None:
            figure.savefig(save)
