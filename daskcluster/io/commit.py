"""Moves staged files into OUT so that the next run can finish or undo what a kill interrupted.

A directory that can be renamed is swapped whole. Anywhere else, and for --append, files move one
by one under a write-ahead journal. Every change reads from the run's own staging directory, so
deleting that directory fences off a run that has lost its lock.
"""

import json
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple
from uuid import uuid4

from daskcluster.io.failures import attempt
from daskcluster.io.permissions import copy_group
from daskcluster.io.results import SUCCESS, read_marker
from daskcluster.io.storage import (
    UNFINISHED_SUFFIX,
    apply_to_each,
    files_under,
    is_local,
    list_directory,
    make_folder,
    move,
    read_if_present,
    remove,
    remove_folder,
    sync_paths,
    write_bytes,
)

CHECKPOINT = "checkpoint"

_JOURNAL = "_JOURNAL"
_PREVIOUS = "previous"  # In the work directory: the last result, in the middle of a swap.
_STAGING_NAME = re.compile(r"[0-9a-f]{32}")

type Phase = Mapping[str, str | None]


class Journal(NamedTuple):
    """The changes of one commit, apart from its last: moving in the staged `_SUCCESS`.

    Each phase maps paths in OUT to the staged file that replaces them, or to None for a deletion.
    Phases run in order; the changes of one phase in any order.
    """

    phases: list[Phase]
    roll_forward: bool  # False for a first result, which is rolled back so that a rerun succeeds.

    @property
    def paths(self) -> list[str]:
        return [path for phase in self.phases for path in phase]


def create_staging_url(work_directory: str) -> str:
    """Return a fresh directory name, which the workers of other runs never write."""
    return f"{work_directory}/{uuid4().hex}"


def swap_directories(staging_directory: str, out: str) -> None:
    """Replace the local directory `out` with `staging_directory`."""
    previous = f"{os.path.dirname(staging_directory)}/{_PREVIOUS}"
    if os.path.isdir(out):
        attempt("write", out, lambda: os.rename(out, previous))
    attempt("write", out, lambda: os.rename(staging_directory, out))
    if os.access(parent := os.path.dirname(out), os.R_OK):
        sync_paths([parent])


def commit_journal(journal: Journal, staging_directory: str, out: str) -> None:
    """Record `journal`, then apply it. The staged files must already be on disk."""
    url = f"{staging_directory}/{_JOURNAL}"
    write_bytes(url, json.dumps(journal._asdict()).encode())
    sync_paths([url, staging_directory, os.path.dirname(staging_directory)])
    _apply_phases(journal.phases, staging_directory, out)


def _apply_phases(phases: Sequence[Phase], staging_directory: str, out: str) -> None:
    def move_staged_file(phase: Phase, path: str) -> None:
        move(f"{staging_directory}/{phase[path]}", f"{out}/{path}")

    for phase in filter(None, [*phases, {SUCCESS: SUCCESS}]):
        directories = {f"{out}/{path}".rpartition("/")[0] for path in phase}
        for directory in directories:
            if not os.path.isdir(directory):
                make_folder(directory)
                copy_group(out, [directory])
        apply_to_each(
            out, partial(move_staged_file, phase), [path for path in phase if phase[path]]
        )
        remove(out, [path for path in phase if not phase[path]])
        sync_paths({out, *directories})
    remove(staging_directory, [_JOURNAL])


def read_journals(work_directory: str) -> dict[str, Journal]:
    """Return the journals of interrupted commits, by staging directory."""
    journals = {}
    for name in filter(_STAGING_NAME.fullmatch, list_directory(work_directory)):
        content = read_if_present(f"{work_directory}/{name}/{_JOURNAL}")
        with suppress(ValueError):  # A power cut truncated it, so no change had begun.
            journals[f"{work_directory}/{name}"] = Journal(**json.loads(content or ""))
    return journals


def _is_mid_swap(work_directory: str, out: str) -> bool:
    previous = f"{work_directory}/{_PREVIOUS}"
    return os.path.isdir(previous) and not (os.path.isdir(out) and os.listdir(out))


def has_displaced_result(work_directory: str, out: str) -> bool:
    """Say whether a local OUT without `_SUCCESS` holds a result after `recover_commit`."""
    if not (is_local(out) and os.access(work_directory, os.R_OK)):
        return False
    journals = read_journals(work_directory).values()
    return _is_mid_swap(work_directory, out) or any(journal.roll_forward for journal in journals)


def recover_commit(work_directory: str, out: str) -> None:
    """Finish or undo an interrupted commit. The caller holds the lock."""
    if _is_mid_swap(work_directory, out):
        attempt("write", out, lambda: os.rename(f"{work_directory}/{_PREVIOUS}", out))
    for staging_directory, journal in read_journals(work_directory).items():
        staged = set(files_under(staging_directory)) - {_JOURNAL}
        if not journal.roll_forward:
            remove(staging_directory, [SUCCESS])  # First, in case its run is only suspended.
            remove(staging_directory, sorted(staged))
            if not read_marker(out):
                remove(out, journal.paths)
        elif SUCCESS in staged:
            remaining = [
                {path: source for path, source in phase.items() if not source or source in staged}
                for phase in journal.phases
            ]
            _apply_phases(remaining, staging_directory, out)
        remove(staging_directory, [_JOURNAL])


def clear_work(work_directory: str, *, keep_checkpoint: bool) -> None:
    """Delete what runs left in the work directory, apart from the locks. Recover first."""
    entries = list_directory(work_directory)
    remove(work_directory, [name for name in entries if name.endswith(UNFINISHED_SUFFIX)])
    for name in entries:
        url = f"{work_directory}/{name}"
        if _STAGING_NAME.fullmatch(name) or name == _PREVIOUS:
            if is_local(url):  # A half-deleted directory must never be swapped into OUT.
                discarded = create_staging_url(work_directory)
                attempt("write", url, partial(os.rename, url, discarded))
                url = discarded
            remove_folder(url)
        elif name == CHECKPOINT and not keep_checkpoint:
            remove_folder(url)
