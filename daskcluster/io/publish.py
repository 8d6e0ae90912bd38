"""Publishes a result whole or not at all, and never harms the last good one."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from daskcluster.errors import InputError
from daskcluster.io.commit import (
    Journal,
    commit_journal,
    has_displaced_result,
    read_journals,
    swap_directories,
)
from daskcluster.io.failures import redact
from daskcluster.io.locations import InputFile
from daskcluster.io.permissions import check_renamable
from daskcluster.io.results import (
    SUCCESS,
    check_place,
    is_swapped,
    own_files,
    read_marker,
    resolved,
    work_folder,
    write_marker,
)
from daskcluster.io.stage import Stage, open_staging_directory
from daskcluster.io.storage import is_local, read_bytes, read_if_present

__all__ = ["Stage", "check_output", "publishing", "read_bytes"]

_LEGACY_CLAIM = "claimed"  # Earlier versions wrote it before writing directly into a remote OUT.


def check_output(out: str, *, inputs: Sequence[InputFile], overwrite: bool) -> None:
    """Refuse an OUT that may not be written, and change nothing."""
    out = resolved(out)
    check_place(out, inputs)
    _check_contents(out, overwrite)


def _check_contents(out: str, overwrite: bool) -> list[str]:
    """Return the files of the earlier result, if `out` holds nothing else and may be replaced."""
    shown, marker, work_directory = redact(out), read_marker(out), work_folder(out)
    if marker and not is_local(out):
        raise InputError(
            f"{shown} is a finished result, and an object store cannot replace one safely. "
            "Write to a dated output, such as one ending in {date}."
        )
    if not overwrite and (marker or has_displaced_result(work_directory, out)):
        raise InputError(f"{shown} holds an earlier result. Add --overwrite to replace it.")
    if is_swapped(out):
        check_renamable(out)
    present = own_files(out)
    expected = {SUCCESS, *marker.files} if marker else set()
    # Only a dry run sees a journal, since a run has recovered by now.
    expected.update(*(journal.paths for journal in read_journals(work_directory).values()))
    if others := sorted(set(present) - expected):
        if not marker and read_if_present(f"{work_directory}/{_LEGACY_CLAIM}") is not None:
            raise InputError(
                f"{shown} holds files of an interrupted run of an earlier daskcluster version, "
                f"such as {others[0]!r}. That run did not list its files, so they are not deleted "
                f"automatically. Move out any files of your own, delete everything under {shown}/, "
                "and run again."
            )
        raise InputError(
            f"{shown} holds files that are not part of a result, such as {others[0]!r}. "
            "Choose a new or empty folder, or move them away."
        )
    return present


@contextmanager
def publishing(
    out: str, *, inputs: Sequence[InputFile], overwrite: bool, date: str | None = None
) -> Iterator[Stage]:
    """Check and lock OUT, yield a stage to fill, and publish it if the block ends well."""
    out = resolved(out)
    check_place(out, inputs)
    with open_staging_directory(out) as (staging_directory, confirm_lock):
        _check_contents(out, overwrite)
        stage = Stage(out, staging_directory)
        yield stage
        confirm_lock()  # A run that took over has deleted the staged files.
        staged = stage.list_files()
        write_marker(stage.root, staged, date=date)
        stage.finalize_files([*staged, SUCCESS])
        earlier = _check_contents(out, overwrite)  # Files may have been put there meanwhile.
        confirm_lock()
        if is_swapped(out):
            swap_directories(stage.root, out)
        else:
            commit_journal(_plan_replacement(earlier, staged), stage.root, out)


def _plan_replacement(earlier: list[str], staged: list[str]) -> Journal:
    """`_SUCCESS` is absent while OUT holds files of two results."""
    moves = {name: name for name in staged}
    if not earlier:
        return Journal([moves], roll_forward=False)
    deletions = dict.fromkeys(set(earlier) - {SUCCESS, *staged})
    return Journal([{SUCCESS: None}, moves, deletions], roll_forward=True)
