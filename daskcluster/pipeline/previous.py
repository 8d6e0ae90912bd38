"""Loads the earlier result that `--previous` or `--model` means."""

import glob
import json
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from daskcluster.errors import InputError
from daskcluster.io.directories import get_fixed_directory
from daskcluster.io.failures import redact
from daskcluster.io.latest import find_result, list_finished_runs
from daskcluster.io.results import resolved
from daskcluster.io.storage import absolute, directory_exists, read_if_present
from daskcluster.io.tables import TableSource
from daskcluster.pipeline.drift import get_unassigned_share
from daskcluster.pipeline.kind import Json
from daskcluster.pipeline.model import MODEL_FOLDER, Model, load_model
from daskcluster.pipeline.result import SUMMARY_FILE
from daskcluster.pipeline.settings import ClusterSettings


class EarlierRun(NamedTuple):
    model: Model
    unassigned_share: float  # Of the rows that the model was fitted to; 0 if that is unknown.


def load_earlier_run(location: str) -> EarlierRun:
    """Load the result at OUT, at OUT/model, or the latest that a glob matches."""
    found = find_result(location)
    model = load_model(found or location)
    out = found or absolute(location).removesuffix(f"/{MODEL_FOLDER}")
    with suppress(ValueError, KeyError, TypeError):  # A model is usable without its summary.
        summary = _read_summary(out)
        if summary["command"] == model.kind:  # The summary of `assign` is of other rows.
            return EarlierRun(model, get_unassigned_share(summary))
    return EarlierRun(model, 0.0)


def load_previous_run(settings: ClusterSettings, source: TableSource) -> EarlierRun | None:
    """Return the run that `--previous` means, or None on the first run."""
    if settings.previous is None:
        return None
    runs = list_finished_runs(settings.previous)
    if not runs and _may_lack_result(absolute(settings.previous), resolved(settings.output)):
        return None
    model, unassigned_share = load_earlier_run(runs[-1].url if runs else settings.previous)
    _check_compatible(model, settings.command, source)
    # A backfill that finished after the latest date's run may have taken ids of the same line.
    backfills = (run.url for run in runs if run.finished > runs[-1].finished)
    used_ids = chain(*(_read_cluster_ids(url, model.identities.line) for url in backfills))
    next_id = max(model.identities.next_id, max(used_ids, default=-1) + 1)
    model = replace(model, identities=replace(model.identities, next_id=next_id))
    return EarlierRun(model, unassigned_share)


def _read_summary(out: str) -> Json:
    """Raise ValueError if the summary is missing or is not JSON."""
    return dict(json.loads(read_if_present(f"{out}/{SUMMARY_FILE}") or ""))


def _read_cluster_ids(out: str, line: str) -> list[int]:
    """Return the ids of the result `out` if it belongs to `line`. Its model may be deleted."""
    with suppress(ValueError, KeyError, TypeError):
        summary = _read_summary(out)
        if summary["line"] == line:
            return [cluster["id"] for cluster in summary["clusters"]]
    return []


def _may_lack_result(previous: str, out: str) -> bool:
    """Say whether `previous` may lack a result. Refuse a glob whose directory is missing."""
    if resolved(previous) == out:
        return True
    if not glob.has_magic(previous):
        return False
    directory = resolved(get_fixed_directory(previous) or "/")
    if not (f"{out}/".startswith(f"{directory}/") or directory_exists(directory)):
        raise InputError(
            f"--previous matches nothing, because {redact(directory)} does not exist. "
            "Check the path and that it is mounted. To start ids afresh, leave out --previous."
        )
    return True


def _check_compatible(model: Model, command: str, source: TableSource) -> None:
    if model.kind != command:
        raise InputError(
            f"--previous is a result of `{model.kind}`, not of `{command}`. "
            "Name a result of the same command."
        )
    try:
        for name in model.encoder.columns:
            source.resolve(name)
    except InputError as error:
        raise InputError(
            "--previous needs the earlier run's columns to match its clusters. ",
            *error.args,
            " Without --previous, ids start afresh.",
        ) from None
