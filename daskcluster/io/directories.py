"""Lists directories and expands globs. A directory that cannot be listed is an error.

`glob.glob`, and fsspec's `glob` and `walk`, omit such a directory without a report.
"""

import errno
import glob
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from enum import Enum, auto
from fnmatch import fnmatchcase
from functools import lru_cache, partial
from itertools import takewhile
from typing import Any, NamedTuple

from daskcluster.errors import InputError
from daskcluster.io.failures import attempt, is_missing
from daskcluster.io.storage import filesystem, is_local
from daskcluster.io.urls import redact, split_user_info

# These stores list keys by a name prefix on the server.
PREFIX_SCHEMES = ("s3://", "s3a://", "gs://", "gcs://", "abfs://", "abfss://", "az://")
HTTP_SCHEMES = ("http://", "https://")
# Their `find` is one paginated request that raises on failure, not fsspec's `walk`.
_RECURSIVE_SCHEMES = (*PREFIX_SCHEMES, "hf://")


class EntryType(Enum):
    FILE = auto()
    DIRECTORY = auto()
    BROKEN_LINK = auto()
    SPECIAL = auto()  # A pipe, socket or device.


class Entry(NamedTuple):
    """A file or directory. `info` is fsspec's record of it, if the listing gave a complete one."""

    url: str
    type: EntryType
    info: dict[str, Any] | None = None

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    def require_target(self) -> None:
        """Raise for a broken link, since its target may be unmounted data."""
        if self.type is EntryType.BROKEN_LINK:
            raise InputError(
                f"{self.url} is a symbolic link whose target is missing or inaccessible. Restore "
                "the target, or remove the link."
            )


@lru_cache  # `InputFile.relative` needs it for each file of a glob.
def get_fixed_directory(pattern: str) -> str:
    """Return the components of the glob `pattern` before its first wildcard."""
    user_info, _ = split_user_info(pattern)  # A wildcard character in a password is literal.
    parts = pattern.replace(user_info, "_" * len(user_info), 1).split("/")
    return pattern[: len("/".join(takewhile(lambda part: not glob.has_magic(part), parts)))]


def get_entry(url: str) -> Entry | None:
    """Return the file or directory at `url`, or None if there is none."""
    return attempt("read", url, partial(stat_entry, url))


def stat_entry(url: str) -> Entry | None:
    """As `get_entry`, with no retry and with the storage's own errors."""
    try:
        if not is_local(url):
            store, path = filesystem(url)
            return _make_remote_entry(url, store.info(path))
        mode = os.stat(url or "/").st_mode
    except OSError as error:
        if not (is_missing(error) or error.errno == errno.ELOOP):
            raise
        return Entry(url, EntryType.BROKEN_LINK) if os.path.islink(url) else None
    if stat.S_ISDIR(mode):
        return Entry(url, EntryType.DIRECTORY)
    return Entry(url, EntryType.FILE if stat.S_ISREG(mode) else EntryType.SPECIAL)


def _make_remote_entry(url: str, info: dict[str, Any]) -> Entry:
    # A key that ends in a slash is a directory placeholder.
    if info["type"] == "directory" or info["name"].endswith("/"):
        return Entry(url, EntryType.DIRECTORY)
    return Entry(url, EntryType.FILE, info)


def list_by_prefix(url: str, prefix: str) -> list[Entry]:
    """Return the entries of `url`, in a store of `PREFIX_SCHEMES`, that start with `prefix`."""
    store, path = filesystem(url)
    infos = store.find(path, maxdepth=1, withdirs=True, detail=True, prefix=prefix)
    return _group_by_directory(url, infos.values())[url]


def _group_by_directory(url: str, infos: Iterable[dict[str, Any]]) -> dict[str, list[Entry]]:
    """Return the entries of `url` and of each directory below it, from fsspec's records.

    URLs extend `url`, because a store's paths omit the scheme, account and credentials.
    """
    root = filesystem(url)[1].strip("/")
    entries: dict[str, list[Entry]] = {url: []}
    for info in infos:
        if (path := info["name"].strip("/")) == root:
            continue
        relative = path[len(root) + 1 :] if path.startswith(f"{root}/") else path.rpartition("/")[2]
        entry = _make_remote_entry(f"{url}/{relative}", info)
        if entry.type is EntryType.DIRECTORY:
            if entry.url in entries:
                continue
            entries[entry.url] = []
        elif info.get("size") is None or info.get("islink") or info["type"] != "file":
            entry = entry._replace(info=None)  # An HTML index or a link: ask for the file itself.
        while (parent := entry.url.rpartition("/")[0]) not in entries:
            entries[parent] = [entry]
            entry = Entry(parent, EntryType.DIRECTORY)
        entries[parent].append(entry)
    return entries


def _scan_local_directory(path: str) -> list[Entry]:
    entries = []
    with os.scandir(path or "/") as children:
        for child in children:
            if child.is_symlink():
                entries.append(_follow_link(child.path))
            elif child.is_dir():
                entries.append(Entry(child.path, EntryType.DIRECTORY))
            else:
                entry_type = EntryType.FILE if child.is_file() else EntryType.SPECIAL
                entries.append(Entry(child.path, entry_type))
    return entries


def _follow_link(path: str) -> Entry:
    """An inaccessible target is reported only if the caller needs it."""
    try:
        return stat_entry(path) or Entry(path, EntryType.BROKEN_LINK)
    except PermissionError:
        return Entry(path, EntryType.BROKEN_LINK)


class DirectoryCache:
    """The listings of one pass over the inputs. Each directory is requested once."""

    def __init__(self) -> None:
        self.entries: dict[str, list[Entry]] = {}
        self._complete_subtrees: set[str] = set()

    def list_directory(self, url: str, *, recursive: bool = False) -> list[Entry]:
        """Return the entries of `url`. With `recursive`, prefetch the subtree where it is cheap."""
        recursive = recursive and url.startswith(_RECURSIVE_SCHEMES)
        if url not in (self._complete_subtrees if recursive else self.entries):
            listings = attempt("list", url, partial(fetch_listings, url, recursive))
            if recursive:
                self._complete_subtrees.update(listings)
            self.entries.update(listings if recursive else {url: listings[url]})
        return self.entries[url]

    def expand_glob(self, pattern: str, is_excluded: Callable[[Entry], bool]) -> list[Entry]:
        """Return the matches of an absolute glob, without descending into excluded directories.

        `is_excluded` is called for each entry that a wildcard matches.
        """
        root = get_fixed_directory(pattern)
        parts = [part for part in pattern[len(root) :].split("/") if part]
        if not parts:
            return list(filter(None, [get_entry(root)]))
        if not is_local(pattern) and is_local(root):
            raise InputError(
                f"{redact(pattern)} has a wildcard in its bucket or host. Name each as an input."
            )
        prefix = re.split(r"[*?\[]", parts[0])[0]
        if prefix and root.startswith(PREFIX_SCHEMES) and root not in self.entries:
            entries = attempt("list", root, partial(list_by_prefix, root, prefix))
        elif root.startswith(_RECURSIVE_SCHEMES) or _may_be_directory(root):
            entries = self.list_directory(root, recursive=parts[0] == "**")
        else:
            return []
        return list(self._match_glob_parts(entries, parts, is_excluded, {get_real_path(root)}))

    def _match_glob_parts(
        self,
        entries: list[Entry],
        parts: list[str],
        is_excluded: Callable[[Entry], bool],
        ancestors: set[str],
    ) -> Iterator[Entry]:
        """Yield what `parts` match among `entries`. `ancestors` detects cycles of links."""
        part, *remainder = parts
        is_recursive = part == "**" and bool(remainder)
        if is_recursive:
            yield from self._match_glob_parts(entries, remainder, is_excluded, ancestors)
            remainder = parts
        is_wildcard = glob.has_magic(part)
        for entry in entries:
            if remainder and entry.type in (EntryType.FILE, EntryType.SPECIAL):
                continue
            if not fnmatchcase(entry.name, part) or (is_wildcard and is_excluded(entry)):
                continue
            if not remainder:
                yield entry
                continue
            entry.require_target()
            if (real_path := get_real_path(entry.url)) in ancestors and is_recursive:
                continue
            if is_local(entry.url) and not glob.has_magic("".join(remainder)):
                # No listing is needed, so execute permission is enough.
                yield from filter(None, [get_entry("/".join([entry.url, *remainder]))])
            else:
                children = self.list_directory(entry.url, recursive=remainder[0] == "**")
                yield from self._match_glob_parts(
                    children, remainder, is_excluded, ancestors | {real_path}
                )


def get_real_path(url: str) -> str:
    """Return `url` with symbolic links resolved."""
    return os.path.realpath(url or "/") if is_local(url) else url


def _may_be_directory(url: str) -> bool:
    if url.startswith(HTTP_SCHEMES):  # HTTP reports an index page as a file.
        return get_entry(url) is not None
    entry = get_entry(url)
    return entry is not None and entry.type is EntryType.DIRECTORY


def fetch_listings(url: str, recursive: bool) -> dict[str, list[Entry]]:
    """Return the entries of `url` and, if `recursive`, of the directories below it."""
    if is_local(url):
        return {url: _scan_local_directory(url)}
    store, path = filesystem(url)
    try:
        infos = store.find(path, detail=True).values() if recursive else store.ls(path, detail=True)
    except FileNotFoundError as error:
        # In an object store, a prefix with no keys does not exist.
        if not (url.startswith(_RECURSIVE_SCHEMES) and is_missing(error)):
            raise
        infos = []
    return _group_by_directory(url, infos)
