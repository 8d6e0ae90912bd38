"""The kind of the `assign` command: features and descriptions come from a stored model."""

from daskcluster.engine.blocks import Blocks
from daskcluster.io.locations import InputFile
from daskcluster.io.tables import Piece
from daskcluster.pipeline.kind import Features, Json, Kind, Labelled
from daskcluster.pipeline.model import Model
from daskcluster.pipeline.settings import AssignSettings


class AssignKind(Kind):
    def __init__(
        self, settings: AssignSettings, model: Model, files: list[InputFile] | None = None
    ) -> None:
        self._model = model
        self.source = model.encoder.open_source(settings, files)

    def feature_bytes(self) -> int:
        return self._model.encoder.feature_bytes(self.source)

    def make_features(self, pieces: Blocks[Piece]) -> Features:
        return self._model.encoder.features(pieces)

    def describe(self, labelled: Labelled) -> list[Json]:
        return self._model.descriptions
