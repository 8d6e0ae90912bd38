"""Finds the finished results that a path or glob means, and orders them by date."""

import datetime
import glob
import os
import re
import time
from contextlib import suppress
from itertools import accumulate
from typing import NamedTuple

from daskcluster.io.commit import has_displaced_result, recover_commit
from daskcluster.io.directories import get_fixed_directory
from daskcluster.io.failures import attempt
from daskcluster.io.locations import matches_of, natural_key
from daskcluster.io.locks import LockedError, locked
from daskcluster.io.results import (
    INNER_WORK_DIRECTORY,
    WORK_SUFFIX,
    Marker,
    get_work_directories,
    read_marker,
    resolved,
)
from daskcluster.io.storage import absolute, is_local

_MAX_LOCK_ATTEMPTS = 50
# 2030-01-31, 2030/01/31, 20300131, or year=2030/month=01/day=31.
_DATE = re.compile(
    r"(?<!\d)((?:19|20)\d\d)(?:[-_.]?|/(?:\w+=)?)(\d\d)(?:[-_.]?|/(?:\w+=)?)(\d\d)(?!\d)"
)


class FinishedRun(NamedTuple):
    date: str | None  # The logical date: that of the job, or else one in its path.
    finished: str
    url: str


def find_result(path_or_glob: str) -> str | None:
    """Return the finished result at a path, or the latest of those that a glob matches."""
    runs = list_finished_runs(path_or_glob)
    return runs[-1].url if runs else None


def list_finished_runs(path_or_glob: str) -> list[FinishedRun]:
    """Return the results at a path or glob, sorted by date and then by when they finished."""
    pattern = absolute(path_or_glob)
    candidates = {pattern}
    if glob.has_magic(pattern) and not read_marker(pattern):
        candidates = set(attempt("read", pattern, lambda: matches_of(pattern)))
        if is_local(pattern):
            for work_directory in matches_of(get_work_directories(pattern)[0]):
                parent, name = os.path.split(work_directory)
                candidates.add(os.path.join(parent, name[1:].removesuffix(WORK_SUFFIX)))
    base_directory, runs = resolved(get_fixed_directory(pattern.rpartition("/")[0]) or "/"), []
    for out in set(map(resolved, candidates)):
        if f"/{INNER_WORK_DIRECTORY}/" in out:  # A staged result has its `_SUCCESS` already.
            continue
        if marker := read_marker(out) or _recover_marker(out):
            date = marker.date or find_date(out.removeprefix(base_directory))
            runs.append(FinishedRun(date, marker.finished, out))
    return _sort_runs(runs)


def _sort_runs(runs: list[FinishedRun]) -> list[FinishedRun]:
    """Sort by date. A run without one follows the runs that finished before it.

    Its finishing day is no substitute, since logical dates may lag behind the clock.
    """
    runs = sorted(runs, key=lambda run: (run.finished, natural_key(run.url)))
    latest_dates = accumulate((run.date or "" for run in runs), max)
    dates = {run: run.date or latest for run, latest in zip(runs, latest_dates, strict=True)}
    return sorted(runs, key=dates.__getitem__)


def find_date(path: str) -> str | None:
    """Return the last valid date in `path`, in ISO format."""
    for year, month, day in reversed(_DATE.findall(path)):
        with suppress(ValueError):
            return datetime.date(int(year), int(month), int(day)).isoformat()
    return None


def _recover_marker(out: str) -> Marker | None:
    """Restore a result whose replacement was interrupted, and return its marker."""
    if not is_local(out):
        return None
    for work_directory in get_work_directories(out):
        for _ in range(_MAX_LOCK_ATTEMPTS):
            if not has_displaced_result(work_directory, out):
                break
            try:
                with locked(work_directory, out):
                    recover_commit(work_directory, out)
            except LockedError:  # A live run is about to put its result there.
                time.sleep(0.1)
    return read_marker(out)
