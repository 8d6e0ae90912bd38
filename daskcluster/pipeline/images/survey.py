"""The first pass over images: counts the colours of them all."""

from itertools import islice

import numpy as np

from daskcluster.engine.blocks import Blocks
from daskcluster.io.images_decoding import OPAQUE, Pixels, UnusableImageError, decode
from daskcluster.io.tables import Piece
from daskcluster.pipeline.images.counts import Counts, count_colours, merge_counts
from daskcluster.pipeline.images.sources import encoded_images

type Survey = tuple[Counts, dict[str, str]]  # And the reason for each of the first unusable images.

_FAULTS_NAMED = 100
_PIXELS_AT_ONCE = 2**22


def survey_images(pieces: Blocks[Piece], column: str) -> Survey:
    return pieces.map(_survey, column).reduce(_merge)


def _survey(piece: Piece, column: str) -> Survey:
    table = piece.read([name for name in piece.schema.names if name in (column, "path")])
    waiting, pixels, faults = [Pixels(np.empty(0, np.uint32))], 0, {}
    counted: list[Counts] = []
    for row, (name, content) in enumerate(encoded_images(table, column)):
        try:
            waiting.append(decode(content))
        except UnusableImageError as error:
            faults[name or f"{piece.locate(row)} row {piece.row_in_file(row)}"] = str(error)
            continue
        if (pixels := pixels + waiting[-1].codes.size) >= _PIXELS_AT_ONCE:
            counted = [merge_counts([*counted, _count_batch(waiting)])]
            del waiting[1:]
            pixels = 0
    return merge_counts([*counted, _count_batch(waiting)]), faults


def _count_batch(images: list[Pixels]) -> Counts:
    codes = np.concatenate([image.codes.ravel() for image in images])
    if all(image.alpha is None for image in images):
        return count_colours(codes)
    alphas = [
        np.full(image.codes.size, OPAQUE, np.uint8) if image.alpha is None else image.alpha.ravel()
        for image in images
    ]
    return count_colours(codes, np.concatenate(alphas))


def _merge(parts: list[Survey]) -> Survey:
    faults = (fault for _, own in parts for fault in own.items())
    return merge_counts([counts for counts, _ in parts]), dict(islice(faults, _FAULTS_NAMED))
