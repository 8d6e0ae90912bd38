"""What marks a directory as a finished result, and where its run works."""

import datetime
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import psutil

from daskcluster.errors import InputError
from daskcluster.io.failures import attempt, redact
from daskcluster.io.locations import InputFile
from daskcluster.io.permissions import check_writable
from daskcluster.io.storage import (
    absolute,
    files_under,
    filesystem,
    is_local,
    read_if_present,
    write_bytes,
)

SUCCESS = "_SUCCESS"
INNER_WORK_DIRECTORY = "_unfinished"
INNER_REJECTED_DIRECTORY = "_rejected"
WORK_SUFFIX = ".daskcluster"
REJECTED_MARKER = "_REJECTED"
REJECTED_FILES = {REJECTED_MARKER, "summary.json", "report.html"}

_DESKTOP_FILES = (".DS_Store", "Thumbs.db", "desktop.ini")


class Marker(NamedTuple):
    """The content of `_SUCCESS`. Its list tells a result's own files from any added later."""

    finished: str
    files: list[str]
    appended: bool = False
    date: str | None = None  # The `--date` of `run`.
    inputs: dict[str, Any] | None = None  # With --append: the digest and sources of each part.


def read_marker(out: str) -> Marker | None:
    """Return the marker of a finished result. Spark's empty `_SUCCESS` is not one."""
    content = read_if_present(f"{out}/{SUCCESS}")
    with suppress(ValueError, TypeError):
        fields = json.loads(content or "")
        return Marker(**{name: fields[name] for name in Marker._fields if name in fields})
    return None


def write_marker(out: str, files: list[str], **fields: Any) -> None:
    """Mark a directory as finished, now. `fields` are the optional fields of `Marker`."""
    finished = datetime.datetime.now(datetime.UTC).isoformat(timespec="microseconds")
    marker = Marker(finished, files, **fields)._asdict()
    content = {name: value for name, value in marker.items() if value is not None}
    write_bytes(f"{out}/{SUCCESS}", json.dumps(content, indent=1).encode())


def own_files(out: str) -> list[str]:
    """Return the files in OUT, apart from a run's work, a rejected summary and desktop files."""
    # A swap discards all of OUT, so no directory may go unlisted.
    names = files_under(out, () if is_swapped(out) else (INNER_WORK_DIRECTORY, "lost+found"))
    rejected = {
        f"{directory}/{name}"
        for directory, _, marker in (path.partition("/") for path in names)
        if marker == REJECTED_MARKER and directory.rstrip("_") == INNER_REJECTED_DIRECTORY
        for name in REJECTED_FILES
    }
    return [
        name
        for name in names
        if name not in rejected and name.rpartition("/")[2] not in _DESKTOP_FILES
    ]


def is_swapped(out: str) -> bool:
    """Say whether a result replaces the directory OUT, rather than the files in it."""
    return not work_folder(out).startswith(f"{out}/")


def resolved(location: str) -> str:
    """Return an absolute location with links followed, so that a swap replaces their target."""
    url = absolute(location)
    return os.path.realpath(url) if is_local(url) else url


def is_mount_point(path: str) -> bool:
    """Say whether `path` is mounted. `ismount` misses a bind mount within one file system."""
    mount_points = (mount.mountpoint for mount in psutil.disk_partitions(all=True))
    return os.path.ismount(path) or path in mount_points


def get_work_directories(out: str) -> tuple[str, str]:
    """Return the two possible work directories: the one beside OUT and the one inside it."""
    parent, _, name = out.rpartition("/")
    return f"{parent}/.{name}{WORK_SUFFIX}", f"{out}/{INNER_WORK_DIRECTORY}"


def work_folder(out: str) -> str:
    """Return where a run keeps its lock, checkpoint and staged files.

    It is inside OUT on an object store, where access is often granted to one prefix only, and in
    a mount point, which cannot be renamed. A host joins its container's directory there, if any.
    """
    outer, inner = get_work_directories(out)
    return inner if not is_local(out) or os.path.isdir(inner) or is_mount_point(out) else outer


def check_place(out: str, inputs: Sequence[InputFile]) -> None:
    """Refuse an OUT that overlaps the input, cannot be its own directory, or is not writable."""
    shown = redact(out)
    if is_local(out):
        if out == os.getcwd() and not is_mount_point(out):
            raise InputError(
                f"{shown} is the working directory, which cannot be swapped for a result. "
                f"Use a directory inside it, such as {os.path.join(shown, 'result')}."
            )
        if os.path.exists(out) and not os.path.isdir(out):
            raise InputError(f"{shown} is a file. Give a directory for the output.")
        check_writable(out, out)
        check_writable(work_folder(out), out)
    elif attempt("read", out, lambda: filesystem(out)[0].isfile(filesystem(out)[1])):
        raise InputError(f"{shown} is a file. Give a directory for the output.")
    for file in inputs:
        if f"{_comparable(file.url)}/".startswith(f"{_comparable(out)}/"):
            raise InputError(f"The output {shown} holds the input {file}. Choose another folder.")
    for origin in {file.origin for file in inputs if file.origin not in ("", file.url)}:
        if _reaches(_comparable(origin), _comparable(out)):
            raise InputError(
                f"The output {shown} is inside the input {redact(origin)}, so the next run would "
                "read it. Choose a directory outside the input."
            )


def _comparable(url: str) -> str:
    return os.path.realpath(url) if is_local(url) else str(filesystem(url)[1])


def _reaches(origin: str, out: str) -> bool:
    """Say whether a directory or glob would take in files written below `out`."""
    patterns, parts = origin.split("/"), out.split("/")
    if "**" in patterns:
        patterns = patterns[: patterns.index("**")]
    return len(patterns) <= len(parts) and all(
        part == pattern or fnmatchcase(part, pattern)
        for part, pattern in zip(parts, patterns, strict=False)
    )
