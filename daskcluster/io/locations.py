"""Finds the files that inputs name, in a stable order, and notices when one changes."""

import glob
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Any

from daskcluster.errors import InputError
from daskcluster.io.directories import (
    HTTP_SCHEMES,
    DirectoryCache,
    Entry,
    EntryType,
    get_entry,
    get_fixed_directory,
    get_real_path,
)
from daskcluster.io.failures import attempt
from daskcluster.io.storage import absolute, filesystem, is_local
from daskcluster.io.urls import redact, split_user_info

__all__ = ["FileListing", "InputFile", "list_files", "matches_of", "natural_key", "redact"]

# The first key present is used. Appended outputs store the result, so add new keys at the end.
_VERSION_KEYS = (
    *("ETag", "etag", "generation", "mtime", "LastModified", "modify", "created"),
    "blob_id",  # Hugging Face.
)
# Written by Hadoop, Spark, Databricks and Arrow beside the data.
_MARKER_NAME = re.compile(r"_(SUCCESS|(common_)?metadata|(started|committed)_\w+)(\.crc)?")
_SYSTEM_DIRECTORY = "lost+found"
RESULT_FILE_REASON = "part of an earlier result, outside labels/"


@dataclass(frozen=True, repr=False)
class InputFile:
    """A file as it was when listed. `url` may hold credentials: show `str(file)` instead."""

    url: str
    size: int
    fingerprint: str
    origin: str = ""  # The absolute file, folder or glob that led to it.
    detected_format: str | None = field(default=None, compare=False)  # If its name does not tell.

    def __repr__(self) -> str:
        return redact(self.url)

    @property
    def relative(self) -> str:
        """The path below the folder that was named; just the name if the file itself was."""
        return get_relative_path(self.url, self.origin)

    def open(self) -> Any:
        """Return the file, open for reading bytes."""
        if is_local(self.url):
            return open(self.url, "rb")
        store, path = filesystem(self.url)
        return store.open(path, "rb", block_size=2**20)

    def reading[T](self, action: Callable[[], T]) -> T:
        """Return `action()`, retrying passing failures and refusing a file that has changed."""
        try:
            return attempt("read", self.url, action)
        finally:
            # A change explains any failure above, and checking last covers the whole read.
            if _fetch_state(self.url)[1] != self.fingerprint:
                raise InputError(
                    f"{self} changed during the run. Run again when nothing is writing to it."
                ) from None


class FileListing(list[InputFile]):
    """The files to read. `skipped` maps the URL of each other file to the reason.

    A directory that was not listed is one item of `skipped`, whose URL ends in a slash.
    """

    def __init__(self, files: Iterable[InputFile] = (), skipped: dict[str, str] | None = None):
        super().__init__(files)
        self.skipped = skipped or {}

    def select(self, selected: Iterable[InputFile], reason: str) -> FileListing:
        """Return a listing of `selected`, in which the other files are skipped for `reason`."""
        files = list(selected)
        if len(files) == len(self):
            return self
        urls = {file.url for file in files}
        others = {file.url: reason for file in self if file.url not in urls}
        return FileListing(files, self.skipped | others)

    def skip(self, files: Collection[InputFile], reason: str) -> FileListing:
        """Return a listing in which the set `files` is skipped for `reason`."""
        return self.select((file for file in self if file not in files), reason) if files else self

    @staticmethod
    def merge(listings: Iterable[FileListing]) -> FileListing:
        """Concatenate `listings`. Each file is taken once, even if another listing skips it."""
        files: dict[str, InputFile] = {}
        skipped: dict[str, str] = {}
        for listing in listings:
            skipped |= listing.skipped
            for file in listing:
                files.setdefault(file.url, file)
        if not files:
            raise InputError("No input was given. Name a file, folder, glob or URL.")
        return FileListing(files.values(), {u: r for u, r in skipped.items() if u not in files})


def get_relative_path(url: str, origin: str) -> str:
    """Return the path of `url` below the directory or glob `origin`; its name if it is `origin`."""
    if url == origin or not origin:
        return (url if is_local(url) else redact(url).removesuffix("?***")).rpartition("/")[2]
    base = origin if url.startswith(f"{origin}/") else get_fixed_directory(origin)
    return url[len(base) + 1 :]


def list_files(inputs: Sequence[str], suffixes: Collection[str] | None) -> FileListing:
    """Return the inputs' files: input by input, each in natural order (part-2, then part-10).

    Folders and globs give the files that end in one of `suffixes`, in any case, or all for None.
    A file that is named outright is always taken, and one that is named twice is taken once.
    """
    cache = DirectoryCache()
    return FileListing.merge(list_location(location, cache, suffixes) for location in inputs)


def list_location(
    location: str, cache: DirectoryCache, suffixes: Collection[str] | None = None
) -> FileListing:
    """Return the files of one input, as `list_files` does. There is at least one."""
    origin = absolute(location)
    walker = _Walker(cache)
    entries = {entry.url: entry for entry in walker.find_files(origin)}
    files = (_make_file(entries[url], origin) for url in sorted(entries, key=natural_key))
    listing = FileListing(files, walker.skipped)
    if suffixes is not None:
        endings = tuple(suffixes)
        selected = (f for f in listing if f.url == origin or f.url.lower().endswith(endings))
        listing = listing.select(selected, "unknown format")
    if not listing:
        kinds = f" ending in {', '.join(sorted(suffixes))}" if suffixes else ""
        raise InputError(
            f"{redact(origin)} holds no files{kinds}{describe_skipped(listing)}. Check the path."
        )
    return listing


def describe_skipped(listing: FileListing) -> str:
    """Return a clause on the skipped files of `listing`, for the error that it has no others."""
    reasons = "; ".join(dict.fromkeys(listing.skipped.values()))
    return f" ({len(listing.skipped):,} skipped: {reasons})" if reasons else ""


def natural_key(url: str) -> tuple[list[str | int], str]:
    """Return the key that sorts runs of digits by their value."""
    parts = re.split(r"([0-9]+)", url)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], url


def matches_of(pattern: str) -> list[str]:
    """Return the files and directories that an absolute glob matches.

    As in a shell, a hidden name matches only a component of `pattern` that starts with a dot.
    """
    if pattern.endswith("/**"):
        pattern += "/*"
    hidden_patterns = [part for part in pattern.split("/") if part.startswith(".")]

    def is_excluded(entry: Entry) -> bool:
        if entry.name.startswith("."):
            return not any(fnmatchcase(entry.name, part) for part in hidden_patterns)
        return entry.name == _SYSTEM_DIRECTORY

    return [entry.url for entry in DirectoryCache().expand_glob(pattern, is_excluded)]


class _Walker:
    """Finds the files of one input, and records in `skipped` those that are never data."""

    def __init__(self, cache: DirectoryCache) -> None:
        self.skipped: dict[str, str] = {}
        self._cache = cache
        self._url_by_real_path: dict[str, str] = {}
        self._is_result_by_url: dict[str, bool] = {}

    def find_files(self, origin: str) -> Iterator[Entry]:
        has_query = origin.startswith(HTTP_SCHEMES) and "?" in origin
        is_glob = glob.has_magic(split_user_info(origin)[1]) and not has_query
        try:
            entry = get_entry(origin)  # An existing name may contain wildcard characters.
        except InputError:
            if not is_glob:
                raise
            entry = None
        if entry is None and not is_glob:
            raise InputError(f"{redact(origin)} does not exist. Check the path.")
        if entry and entry.type is EntryType.SPECIAL:
            raise InputError(f"{origin} is a pipe or device. Save the data to a file first.")
        for match in [entry] if entry else self._cache.expand_glob(origin, self._skip_by_name):
            yield from self._walk_entry(match)

    def _walk_entry(self, entry: Entry) -> Iterator[Entry]:
        entry.require_target()
        if entry.type is EntryType.FILE:
            yield entry
        elif entry.type is EntryType.SPECIAL:
            self._record_skipped(entry, "pipe or device")
        elif (real_path := get_real_path(entry.url)) in self._url_by_real_path:
            if self._url_by_real_path[real_path] != entry.url:
                self._record_skipped(entry, "second path to a directory that is already read")
        else:
            self._url_by_real_path[real_path] = entry.url
            children = self._cache.list_directory(entry.url, recursive=True)
            for child in sorted(children, key=lambda child: child.url):
                if not self._skip_by_name(child):
                    yield from self._walk_entry(child)

    def _skip_by_name(self, entry: Entry) -> bool:
        """Record `entry` and return True if it is hidden, a marker or a result's own file."""
        name, is_directory = entry.name, entry.type is EntryType.DIRECTORY
        if name != "labels" and self._is_result_directory(entry.url.rpartition("/")[0]):
            self._record_skipped(entry, RESULT_FILE_REASON)
        elif is_directory and "=" in name:  # A Hive partition, such as _day=1.
            return False
        elif name.startswith((".", "~$")) or name == _SYSTEM_DIRECTORY:
            self._record_skipped(entry, "hidden")
        elif is_directory and name.startswith("_"):
            self._record_skipped(entry, "directory whose name starts with _")
        elif _MARKER_NAME.fullmatch(name) or name.endswith("_$folder$"):
            self._record_skipped(entry, "metadata")
        else:
            return False
        return True

    def _is_result_directory(self, url: str) -> bool:
        if url not in self._is_result_by_url:
            names = {child.name for child in self._cache.entries.get(url, ())}
            self._is_result_by_url[url] = {"_SUCCESS", "summary.json", "labels"} <= names
        return self._is_result_by_url[url]

    def _record_skipped(self, entry: Entry, reason: str) -> None:
        self.skipped[entry.url + "/" * (entry.type is EntryType.DIRECTORY)] = reason


def _make_file(entry: Entry, origin: str) -> InputFile:
    state = _parse_state(entry.info) if entry.info else _fetch_state(entry.url)
    return InputFile(entry.url, *state, origin)


def _fetch_state(url: str) -> tuple[int, str]:
    """Return the size and fingerprint of the file at `url`."""
    if is_local(url):
        status = attempt("read", url, lambda: os.stat(url))
        return status.st_size, f"{status.st_size}:{status.st_mtime_ns}"

    def fetch_info() -> dict[str, Any]:
        store, path = filesystem(url)
        return dict(store.info(path))

    return _parse_state(attempt("read", url, fetch_info))


def _parse_state(info: dict[str, Any]) -> tuple[int, str]:
    version = next((info[key] for key in _VERSION_KEYS if info.get(key)), "")
    # A store may spell the same version one way in a listing and another for a single file.
    version = version.timestamp() if isinstance(version, datetime) else str(version).strip('"')
    return info["size"], f"{info['size']}:{version}"
