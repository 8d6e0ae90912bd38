"""The text kind of the flow."""

from dataclasses import replace
from pathlib import Path

from daskcluster.decomposition.svd import randomized_svd
from daskcluster.engine.blocks import Blocks, add_up
from daskcluster.engine.rows import Matrix, Rows
from daskcluster.errors import InputError
from daskcluster.io.locations import redact
from daskcluster.io.publish import read_bytes
from daskcluster.io.tables import Piece
from daskcluster.metrics.dispersion import cluster_sums
from daskcluster.pipeline.kind import Features, Json, Kind, Labelled, Reasons, open_input
from daskcluster.pipeline.redaction import attach_redacted
from daskcluster.pipeline.settings import TextSettings
from daskcluster.pipeline.text.columns import documents_of, text_columns
from daskcluster.pipeline.text.encoder import TextEncoder, reasons_for, without_empty_rows
from daskcluster.pipeline.text.terms import distinctive_terms, find_shared_terms, name_from
from daskcluster.text.rules import command_rules
from daskcluster.text.tfidf import fit_lazily

_LSA_RANK = 100
_SIMILARITY_RANK = 256  # Directions count by their squared singular value, so the rest add little.
_COUNTED_ROWS = 6000  # With examples, terms are counted in a sample, for a later --no-examples.
_MIN_COUNTED_ROWS_PER_CLUSTER = 100


class TextKind(Kind):
    encoder_type = TextEncoder

    def __init__(self, settings: TextSettings) -> None:
        self._settings = settings
        self._rules = command_rules(
            language=settings.language,
            stem=settings.stem,
            stop_words=_stop_words(settings.stop_words, settings.encoding),
            min_df=settings.min_df,
            max_df=settings.max_df,
            max_features=settings.max_features,
            ngrams=settings.ngrams,
        )
        self.source = open_input(settings)
        self._columns = text_columns(self.source, settings.column, settings.truth)

    def feature_bytes(self) -> int:
        # A term takes 8 bytes, about what it and the dropped words around it took as text.
        shortest, longest = self._settings.ngrams
        return self.source.size_in_bytes(self._columns) * (longest - shortest + 1)

    def centre_bytes(self, k: int) -> tuple[int, int]:
        if self._settings.features != "tfidf":
            return (4 * k * _SIMILARITY_RANK,) * 2

        def terms_in(size: float) -> int:  # Heaps' law, as English prose follows it.
            return int(min(self._rules.max_features or size, 10 * size**0.5, size / 8))

        size = self.feature_bytes()
        return 4 * k * terms_in(size), 12 * k * terms_in(size / k)

    def make_features(self, pieces: Blocks[Piece]) -> Features:
        tfidf, rows = fit_lazily(pieces.map(_read_documents, self._columns), self._rules)
        split = rows.blocks.map(_split_off_empty_rows)
        (matrices, reasons), sizes = split.hold_items_and_reduce(2, add_up)
        del split  # It holds the tokens.
        rows = replace(rows, blocks=matrices, sizes=tuple(sizes))
        self._tfidf_rows, self._words = rows, tfidf.words
        encoder = TextEncoder(self._columns, tfidf, self._settings.features, self._axes(rows))
        details = {"columns": self._columns, "terms": rows.columns, "language": tfidf.language}
        if encoder.axes is not None:
            reduced = rows.blocks.map(_reduced, encoder).hold()
            rows = replace(rows, blocks=reduced, columns=len(encoder.axes), sparse=False)
        return Features(encoder, rows, reasons, details)

    def _axes(self, rows: Rows) -> Matrix | None:
        space, seed = self._settings.features, self._settings.seed
        if space == "tfidf":
            return None
        rank = min(_LSA_RANK if space == "lsa" else _SIMILARITY_RANK, rows.count)
        singular_values, components = randomized_svd(rows, rank, seed)
        # With X = U S V', the rows of X X' are as far apart as the rows of U S² = X V S.
        return components if space == "lsa" else components * singular_values[:, None]

    def describe(self, labelled: Labelled) -> list[Json]:
        profiles = labelled.centres
        if not labelled.features.rows.sparse:
            profiles, _ = cluster_sums(self._tfidf_rows, labelled.labels, len(profiles))
        sizes = labelled.sizes
        limit = max(_COUNTED_ROWS / len(sizes), _MIN_COUNTED_ROWS_PER_CLUSTER)
        rates = (limit if self._settings.examples else sizes) / sizes.clip(1)
        shared = find_shared_terms(self._tfidf_rows, labelled.labels, rates)
        full, redacted = (
            map(_describe_terms, distinctive_terms(profiles, sizes, self._words, allowed))
            for allowed in (None, shared)
        )
        return list(map(attach_redacted, full, redacted, strict=True))


def _describe_terms(scores: dict[str, float]) -> Json:
    return {"name": name_from([*scores]), "terms": [*scores], "term_scores": [*scores.values()]}


def _stop_words(choice: str | list[str] | None, encoding: str | None) -> str | list[str] | None:
    """A bare word names a list; anything else is a file of words."""
    if not isinstance(choice, str) or (choice.isalpha() and not Path(choice).is_file()):
        return choice
    try:
        return read_bytes(choice).decode(encoding or "utf-8-sig").split()
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"The stop words in {redact(choice)} cannot be read ({type(error).__name__}). "
            "Give a UTF-8 file with a word on each line, a language, or none."
        ) from None


def _read_documents(piece: Piece, columns: list[str]) -> object:
    return documents_of(piece.read(columns), columns)


def _split_off_empty_rows(tfidf: Matrix) -> tuple[Matrix, Reasons, list[int]]:
    usable = without_empty_rows(tfidf)
    return usable, reasons_for(tfidf), [usable.shape[0]]


def _reduced(tfidf: Matrix, encoder: TextEncoder) -> Matrix:
    return encoder.reduced(tfidf)
