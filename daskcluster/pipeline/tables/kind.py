"""The table kind of the flow."""

from dataclasses import replace

import numpy as np

from daskcluster.decomposition.spread import EXACT_COLUMNS
from daskcluster.engine.blocks import Blocks
from daskcluster.engine.memory import fits_in_memory
from daskcluster.errors import InputError
from daskcluster.io.tables import Piece
from daskcluster.pipeline.kind import Features, Json, Kind, Labelled, open_input
from daskcluster.pipeline.settings import TableSettings
from daskcluster.pipeline.tables.columns import (
    find_flags,
    find_text_codes,
    likely_columns,
    named_columns,
    no_features,
    reader_for,
)
from daskcluster.pipeline.tables.encoder import TableEncoder
from daskcluster.pipeline.tables.gaps import column_means, gap_shares, gappy_columns
from daskcluster.pipeline.tables.means import describe_means
from daskcluster.pipeline.tables.numbers import holds_numbers
from daskcluster.pipeline.tables.numeric_text import (
    count_non_numbers,
    holds_strings,
    is_numeric_text,
)
from daskcluster.pipeline.tables.reader import SAMPLE_ROWS
from daskcluster.pipeline.tables.reduction import check_reduction, with_components, with_factors
from daskcluster.pipeline.tables.scaling import with_scaling
from daskcluster.pipeline.tables.totals import check_no_totals
from daskcluster.pipeline.tables.training import Training


class TableKind(Kind):
    encoder_type = TableEncoder

    def __init__(self, settings: TableSettings) -> None:
        self._settings = settings
        self.source = source = open_input(settings)
        if not source.rows:
            raise InputError("The input has no rows. Give a table with at least one.")
        self._weight = self._weight_column()
        if settings.columns:
            taken, self._left_out, self._possible_flags = named_columns(source, settings.columns)
        else:
            taken, self._left_out, self._possible_flags = likely_columns(source, self._roles())
        self._reader = reader_for(source, taken)
        check_no_totals(source, taken)
        check_reduction(settings, len(self._reader.plain))

    def _weight_column(self) -> str | None:
        if self._settings.weight is None:
            return None
        name = self.source.resolve(self._settings.weight)
        sample = self.source.head([name], SAMPLE_ROWS)
        held = sample[name].type
        if not (is_numeric_text(sample, name) if holds_strings(held) else holds_numbers(held)):
            raise InputError(f"Column {name!r} holds {held}. Give --weight a column of numbers.")
        return name

    def _roles(self) -> dict[str, str]:
        settings = self._settings
        uses = [(name, "--describe") for name in settings.describe]
        uses += [(name, "--weight") for name in [settings.weight] if name]
        uses += [(name, "--truth") for name in [settings.truth] if name]
        return {self.source.resolve(name): f"given to {flag}" for name, flag in uses}

    def feature_bytes(self) -> int:
        width, pca = len(self._reader.plain), self._settings.pca
        if width <= EXACT_COLUMNS:
            width = self._settings.factors or (pca if isinstance(pca, int) else width)
        return self.source.rows * width * np.dtype(self._reader.dtype).itemsize

    def centre_bytes(self, k: int) -> tuple[int, int]:
        return (k * self.feature_bytes() // self.source.rows,) * 2

    def make_features(self, pieces: Blocks[Piece]) -> Features:
        settings, training = self._settings, self._training(pieces)
        schema = self.source.schema
        text_names = [n for n in self._reader.columns if holds_strings(schema.field(n).type)]
        non_numbers = count_non_numbers(training.tables, text_names)
        shares = self._drop_unsuitable_columns(training, find_text_codes(self.source, non_numbers))
        reader = self._reader
        if settings.missing == "mean":
            fill = column_means(training.tables, pieces, reader, self._weight)
            reader = replace(reader, fill=fill)
        scale = settings.scale or ("standard" if reader.plain.any() else "none")
        cosine, reduces = settings.metric == "cosine", bool(settings.pca or settings.factors)
        # By cosine a row's length is of no account, so it must not steer the components either.
        unit = scale == "unit" or (cosine and reduces and scale == "none")
        encoder, axes = self._fitted(TableEncoder(reader, cosine, unit), training)
        features = training.features(encoder)
        self._encoder = encoder
        self._require_most_rows(features.rows.count, shares)
        details: Json = {"columns": reader.columns, "left_out": self._left_out, "scale": scale}
        counts = {name: non_numbers[name].total for name in reader.columns if name in non_numbers}
        if marker_counts := {name: count for name, count in counts.items() if count}:
            details["missing_markers"] = marker_counts
        return replace(features, details=details | axes)

    def _training(self, pieces: Blocks[Piece]) -> Training:
        """Plain columns take several passes, so read them only once if there is ample room."""
        columns = list(dict.fromkeys([*self._reader.columns, *filter(None, [self._weight])]))
        tables = pieces.map(Piece.read, columns)
        roomy = pieces.client is None and fits_in_memory(4 * self.source.size_in_bytes(columns))
        if roomy and self._reader.plain.any():
            tables = tables.hold()
        return Training(tables, pieces, [piece.rows for piece in self.source.pieces], self._weight)

    def _drop_unsuitable_columns(self, training: Training, codes: dict[str, str]) -> list[float]:
        """Drop `codes`, flags and columns with many gaps. Return the others' gap fractions."""
        if self._settings.columns or not self._reader.plain.all():
            return []
        shares = gap_shares(training.tables, self._reader.columns)
        gappy = gappy_columns(shares, self._settings.missing) | codes
        self._left_out |= gappy
        kept = [name for name in shares if name not in gappy]
        if not kept:
            raise no_features(self._left_out)
        possible_flags = [name for name in self._possible_flags if name not in gappy]
        self._left_out |= find_flags(training.tables, kept, possible_flags)
        kept = [name for name in kept if name not in self._left_out]
        self._reader = reader_for(self.source, kept)
        check_reduction(self._settings, len(kept))
        return [shares[name] for name in kept]

    def _require_most_rows(self, placed: int, shares: list[float]) -> None:
        """A few gaps in each of many columns can leave few rows whole."""
        rows = self.source.rows
        lost_to_gaps = len(shares) > 1 and sum(shares) > 0.5 and self._settings.missing == "skip"
        if lost_to_gaps and 2 * placed < rows * (1 - max(shares)):
            raise InputError(
                f"Only {placed:,} of {rows:,} rows have a value in all {len(shares)} numeric "
                "columns. Fill the gaps with --missing mean, or name the features with --columns."
            )

    def _fitted(self, encoder: TableEncoder, training: Training) -> tuple[TableEncoder, Json]:
        """Return the whole encoder, and what the summary says of its axes."""
        settings = self._settings
        if settings.pca:
            return with_components(encoder, training, settings)
        if settings.factors:
            return with_factors(encoder, training, settings, settings.factors)
        encoder = with_scaling(encoder, training, settings.scale, None, settings.seed)
        names = encoder.reader.names
        details: Json = {"names": names}
        if len(names) == 2 and not encoder.unit and not encoder.cosine:
            origin, factor = encoder.scaling
            offset, scale = origin.tolist(), (1 / factor).tolist()
            details["axes"] = {"names": names, "offset": offset, "scale": scale}
        return encoder, details

    def describe(self, labelled: Labelled) -> list[Json]:
        return describe_means(labelled, self._encoder, self._weight)
