"""Counts the files that a job reads and skips, for the summary and the dry run."""

import os
from collections import Counter

from daskcluster.io.locations import get_relative_path
from daskcluster.io.storage import absolute
from daskcluster.io.tables import TableSource
from daskcluster.io.urls import redact
from daskcluster.pipeline.kind import Json
from daskcluster.pipeline.settings import Settings

_MAX_NAMES_PER_REASON = 100


def summarize_files(source: TableSource, settings: Settings, has_nothing_new: bool = False) -> Json:
    """Return the summary's `files`. With `has_nothing_new`, `source` only supplies a schema.

    `--no-examples` omits the names: those of documents, images and partitions are user data.
    """
    counts = Counter(source.skipped.values())
    names: dict[str, list[str]] = {reason: [] for reason in counts}
    for url, reason in source.skipped.items() if settings.examples else ():
        if len(names[reason]) < _MAX_NAMES_PER_REASON:
            names[reason].append(_format_name(url, settings))
    return {
        "read": 0 if has_nothing_new else len(source.files),
        "skipped": len(source.skipped),
        "skipped_by_reason": {
            reason: {"count": count, "names": names[reason]} for reason, count in counts.items()
        },
    }


def _format_name(url: str, settings: Settings) -> str:
    """Return `url` relative to the only input, or whole if there are several."""
    first, *others = settings.input
    name = redact(url) if others else get_relative_path(url, absolute(first))
    return os.fsencode(name).decode(errors="backslashreplace")  # JSON cannot hold raw bytes.
