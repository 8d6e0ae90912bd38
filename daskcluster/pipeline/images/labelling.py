"""Labels distinct colours with a model, and spreads the labels over their pixels."""

from typing import TYPE_CHECKING

import numpy as np

from daskcluster.io.images_decoding import NOT_READABLE, TOO_LARGE, UNSUPPORTED
from daskcluster.kernels.colours import NO_COLOUR, Codes
from daskcluster.pipeline.images.counts import colours_among, spread
from daskcluster.pipeline.images.spaces import Space
from daskcluster.pipeline.kind import Placement

if TYPE_CHECKING:
    from daskcluster.pipeline.model import Model

# The first three are in the order of the codes from `NO_COLOUR`.
REASONS = (
    *("missing value", "outside the value range", "transparent"),
    *(NOT_READABLE, TOO_LARGE, UNSUPPORTED),
)


def label_colours(distinct: Codes, space: Space, model: Model) -> Placement:
    """Return where each of these rising codes goes."""
    colours, reasons = colours_among(distinct), np.zeros(len(distinct), np.int8)
    reasons[len(colours) :] = distinct[len(colours) :] - NO_COLOUR + 1
    return Placement.of(reasons, model.nearest(space.points(colours)))


def per_pixel(by_colour: Placement, positions: Codes) -> Placement:
    """Return where each pixel goes, given the position of its colour."""
    centre, distance, reasons = by_colour[:3]
    reasons = spread(reasons, positions) if reasons.any() else np.zeros(len(positions), np.int8)
    return Placement(spread(centre, positions), spread(distance, positions), reasons)
