"""The image kind of the flow."""

from dataclasses import replace

from daskcluster.engine.blocks import Blocks
from daskcluster.errors import Excerpt, InputError
from daskcluster.io.images_decoding import suggest_remedy
from daskcluster.io.tables import Piece
from daskcluster.pipeline.images.channels import Depth
from daskcluster.pipeline.images.encoder import ColourEncoder, bytes_of_colours, count_input
from daskcluster.pipeline.images.labelled import Wanted
from daskcluster.pipeline.images.names import css_names, hex_codes
from daskcluster.pipeline.images.sources import list_input, open_colours
from daskcluster.pipeline.images.spaces import Space
from daskcluster.pipeline.kind import Features, Json, Kind, Labelled
from daskcluster.pipeline.settings import ImageSettings


class ImageKind(Kind):
    encoder_type = ColourEncoder

    def __init__(self, settings: ImageSettings) -> None:
        self._settings = settings
        files = list_input(settings)
        source, self._columns = open_colours(settings, files, settings.columns, settings.pixels)
        self.source = replace(source, skipped=files.skipped)
        if len(self._columns) > 1 and (settings.per_image or settings.recolor):
            raise InputError(
                "--per-image and --recolor need images, and the input is a table of pixels. "
                "Leave them out, or give the image files."
            )
        if len(self._columns) == 1 and settings.value_range:
            raise InputError("--value-range is for a table of pixels. Images state their own.")

    def feature_bytes(self) -> int:
        return bytes_of_colours(self.source)

    def make_features(self, pieces: Blocks[Piece]) -> Features:
        settings, names = self._settings, self._columns
        stated = int(settings.value_range) if settings.value_range else None
        counts, depth, faults = count_input(pieces, self.source.schema, names, stated, None)
        if not len(counts.codes):
            raise InputError(*_explain_no_colours(faults, depth))
        self._space = Space.fitted(settings.space, counts)
        wanted = Wanted(settings.per_image, settings.pixels, settings.recolor, settings.seed)
        features = ColourEncoder(names, depth, self._space, wanted).features_of(counts)
        unused = {"skipped_files": len(self.source.skipped), "left_out": faults}
        return replace(features, details=features.details | ({} if depth else unused))

    def describe(self, labelled: Labelled) -> list[Json]:
        rgb = self._space.rgb(labelled.centres)
        return [
            {"name": name, "rgb": colour, "hex": code}
            for name, colour, code in zip(css_names(rgb), rgb.tolist(), hex_codes(rgb), strict=True)
        ]


def _explain_no_colours(faults: dict[str, str], depth: Depth | None) -> list[str]:
    """Return the arguments of an `InputError`."""
    if depth:
        return [
            f"No visible pixel has channels from 0 to {depth.full}. "
            "Check --columns and --value-range."
        ]
    if not faults:
        return ["Every pixel is transparent, so there are no colours. Give other images."]
    name, reason = next(iter(faults.items()))
    return [
        "No image can be used: the first",
        Excerpt(f", {name},"),
        f" is {reason}. {suggest_remedy(reason)}",
    ]
