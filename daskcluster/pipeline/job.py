"""Opens a job: every check that comes before the long work, and the place to write."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

import pyarrow as pa

from daskcluster.errors import InputError
from daskcluster.io.append import AppendLog, appending
from daskcluster.io.append_schema import find_text_columns, merge_schemas
from daskcluster.io.failures import redact
from daskcluster.io.formats import is_delimited
from daskcluster.io.locations import InputFile
from daskcluster.io.publish import Stage, check_output, publishing
from daskcluster.io.tables import Piece, TableSource
from daskcluster.pipeline.assign import AssignKind
from daskcluster.pipeline.assign_input import read_columns_as_text
from daskcluster.pipeline.file_counts import summarize_files
from daskcluster.pipeline.kind import Json, Kind, kind_named
from daskcluster.pipeline.labels import Layout
from daskcluster.pipeline.model import Model
from daskcluster.pipeline.previous import EarlierRun, load_earlier_run, load_previous_run
from daskcluster.pipeline.profiles import check_describable
from daskcluster.pipeline.result import SUMMARY_FILE
from daskcluster.pipeline.settings import AssignSettings, ClusterSettings, Settings

_MAX_NOTES = 10


@dataclass(frozen=True)
class Job:
    settings: Settings
    kind: Kind
    layout: Layout
    earlier: Model | None  # From --model or --previous.
    stage: Stage  # In a dry run, nothing may be written to it.
    earlier_unassigned_share: float = 0.0  # Of the rows that `earlier` was fitted to.

    def part_urls(self) -> list[str]:
        """Return where each piece's labelled rows go. The names sort in the input's order."""
        pieces = self.kind.source.pieces
        if isinstance(self.stage, AppendLog):
            return self.stage.part_urls(pieces)
        digits = max(5, len(str(len(pieces) - 1)))
        return [self.stage.url(f"labels/part-{at:0{digits}}.parquet") for at in range(len(pieces))]

    def feature_bytes(self) -> int:
        """With --previous, the input is also held in the earlier model's space."""
        twice = self.earlier is not None and isinstance(self.settings, ClusterSettings)
        return self.kind.feature_bytes() * (1 + twice)

    @property
    def has_nothing_new(self) -> bool:
        return isinstance(self.stage, AppendLog) and not self.stage.new_files

    @property
    def notes(self) -> list[str]:
        """Name the files that --append recognised under a new name."""
        duplicates = self.stage.duplicates if isinstance(self.stage, AppendLog) else {}
        if len(duplicates) > _MAX_NOTES or (duplicates and not self.settings.examples):
            return [f"{len(duplicates):,} file(s) hold content that is labelled under other names."]
        return [
            f"{file} was not labelled again: its content is in {part}."
            for file, part in duplicates.items()
        ]

    def appended(self) -> Json | None:
        """Return what --append adds, and the rows that OUT will then hold."""
        if not isinstance(self.stage, AppendLog):
            return None
        total = self.stage.earlier_rows + self.kind.source.rows
        return {
            "files": len(self.stage.new_files),
            "earlier_files": len(self.stage.seen_files),
            "total_rows": total,
        }

    def standing_summary(self) -> Json | None:
        """Return OUT's summary if --append has nothing to add, and no crash has left it behind."""
        stored = _stored_summary(self.stage) if self.has_nothing_new else None
        appended = self.appended() if stored else None
        if not (stored and appended and stored["appended"]["total_rows"] == appended["total_rows"]):
            return None
        note = "There are no new files. This is the summary of the last run that had some."
        files = summarize_files(self.kind.source, self.settings, has_nothing_new=True)
        return stored | {"files": files, "appended": appended, "notes": [note, *self.notes]}


@contextmanager
def open_job(settings: Settings) -> Iterator[Job]:
    """Yield the checked job with OUT locked, and publish if the block ends well."""
    with ExitStack() as stack:
        kind: Kind
        earlier: EarlierRun | None
        stage: Stage | None = None
        if isinstance(settings, AssignSettings):
            earlier = load_earlier_run(settings.model)
            if settings.append:
                stage, kind = stack.enter_context(_open_new_files(settings, earlier.model))
            else:
                kind = AssignKind(settings, earlier.model)
        else:
            assert isinstance(settings, ClusterSettings)
            kind = kind_named(settings.command)(settings)
            if not kind.source.rows:
                raise InputError("The input has no rows. Check the path.")
            earlier = load_previous_run(settings, kind.source)
        layout = Layout.of(settings, kind.source)
        check_describable(kind.source, layout.described)
        if isinstance(stage, AppendLog):
            layout = _keep_label_columns(layout, stage)
            if settings.dry_run:  # A run checks the parts that it wrote.
                schema = pa.schema(map(kind.source.schema.field, layout.kept))
                pieces = (replace(piece, schema=schema) for piece in kind.source.pieces)
                merge_schemas([*stage.earlier_pieces, *pieces])
        files, out, overwrite = kind.source.files, settings.output, settings.overwrite
        if stage is None and settings.dry_run:
            check_output(out, inputs=files, overwrite=overwrite)
            stage = Stage(out, out)
        stage = stage or stack.enter_context(
            publishing(out, inputs=files, overwrite=overwrite, date=settings.date)
        )
        model, unassigned_share = earlier or (None, 0.0)
        yield Job(settings, kind, layout, model, stage, unassigned_share)


@contextmanager
def _open_new_files(settings: AssignSettings, model: Model) -> Iterator[tuple[AppendLog, Kind]]:
    """Lock OUT for --append, and open the inputs that it has not seen."""
    files = model.encoder.list_files(settings)

    def open_file(file: InputFile) -> TableSource:
        return model.encoder.open_source(settings, [file])

    with appending(settings.output, files, settings.dry_run, open_file) as log:
        stored = _stored_summary(log)
        if stored and stored["line"] != model.identities.line:
            raise InputError(
                f"The ids in {redact(settings.output)} come from another line of runs than this "
                "model's, so they would not mean the same. Fit with --previous, or append to a "
                "new directory."
            )
        kind = AssignKind(settings, model, log.new_files or log.seen_files[-1:])
        source = replace(kind.source, skipped=files.skipped)
        if not log.new_files:
            source = replace(source, pieces=[Piece((), source.schema)])
        elif all(map(is_delimited, source.files)):
            source = _keep_text_columns(source, model, log)
        kind.source = source
        yield log, kind


def _keep_text_columns(source: TableSource, model: Model, log: AppendLog) -> TableSource:
    """Read as text the CSV columns that are text in the earlier parts, so that 1.50 stays 1.50."""
    features = set(map(source.resolve, model.encoder.columns))
    numeric = {field.name for field in source.schema if field.type != pa.string()} - features
    return read_columns_as_text(source, find_text_columns(log.earlier_pieces, numeric))


def _keep_label_columns(layout: Layout, log: AppendLog) -> Layout:
    """Return `layout` with the earlier parts' names for `cluster` and `distance`."""
    stored = _stored_summary(log)
    if not (stored and log.earlier_rows):
        return layout
    label_columns = stored["label_columns"]
    for name in layout.kept:
        if name.casefold() in label_columns.values():
            raise InputError(
                f"The new files have a column {name!r}, which in {redact(log.out)} holds the "
                "labels. Rename it, leave it out with --keep, or start a new output."
            )
    return layout._replace(prefix=label_columns["cluster"].removesuffix("cluster"))


def _stored_summary(stage: Stage) -> Json | None:
    content = stage.read(SUMMARY_FILE) if isinstance(stage, AppendLog) else None
    return dict(json.loads(content)) if content else None
