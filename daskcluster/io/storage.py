"""The few operations on files that work alike on a disk and on any fsspec store."""

import fcntl
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from uuid import uuid4

import fsspec

from daskcluster.errors import InputError
from daskcluster.io.failures import attempt
from daskcluster.io.urls import redact, redact_text, split_user_info

UNFINISHED_SUFFIX = ".unfinished"

_S3_PREFIXES = ("s3://", "s3a://")
_MAX_CONCURRENT_REQUESTS = 16


def is_local(url: str) -> bool:
    """Say whether an absolute location is on a file system."""
    return "://" not in url


def absolute(location: str | os.PathLike[str]) -> str:
    """Return a path or URL in a form that means the same in any working folder."""
    url = os.fspath(location).removeprefix("file://")
    if not is_local(url):
        return url.rstrip("/")
    # `abspath` cancels "link/.." as text, whereas the operating system follows the link first.
    parts = Path(os.path.expanduser(url)).parts
    end = max((index + 1 for index, part in enumerate(parts) if part == ".."), default=0)
    return os.path.abspath(Path(os.path.realpath(Path(*parts[:end])) if end else "", *parts[end:]))


def filesystem(url: str) -> tuple[Any, str]:
    """Return the fsspec store that holds `url`, and the path within it."""
    if is_local(url):
        return fsspec.filesystem("file"), url
    options: dict[str, Any] = {"use_listings_cache": False}
    user_info, bare_url = split_user_info(url)
    is_s3 = url.startswith(_S3_PREFIXES)
    if has_key := is_s3 and ":" in user_info:
        options["key"], _, options["secret"] = map(unquote, user_info.partition(":"))
    try:
        store, path = fsspec.core.url_to_fs(bare_url if has_key else url, **options)
    except (ImportError, ValueError) as error:
        remedy = "Install daskcluster[s3]." if is_s3 else "Check the start of the URL."
        cause = redact_text(str(error), url)
        raise InputError(f"Cannot open {redact(url)}: {cause}. {remedy}") from None
    return store, path


def read_if_present(url: str) -> bytes | None:
    """Return a file's content, or None if there is no such file."""

    def read() -> bytes | None:
        store, path = filesystem(url)
        with suppress(FileNotFoundError, NotADirectoryError):
            return bytes(store.cat_file(path))
        return None

    return attempt("read", url, read)


def read_bytes(url: str) -> bytes:
    """Return a file's content."""
    content = read_if_present(absolute(url))
    if content is None:
        raise InputError(f"{redact(url)} does not exist. Check the path.")
    return content


@contextmanager
def whole_file(url: str) -> Iterator[Any]:
    """Yield a binary file to write, which appears at `url` whole or not at all."""
    if not is_local(url):
        store, path = filesystem(url)
        upload = store.open(path, "wb", autocommit=False)
        try:
            with upload:
                yield upload
        except BaseException:
            with suppress(Exception):
                upload.discard()
            raise
        upload.commit()
        return
    temporary = os.path.join(os.path.dirname(url), f".{uuid4().hex}{UNFINISHED_SUFFIX}")
    try:
        with open(temporary, "wb") as file:
            yield file
            file.flush()
            if hasattr(os, "posix_fadvise"):  # Start writeback, so that `sync_paths` waits less.
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        os.replace(temporary, url)
    finally:
        with suppress(FileNotFoundError):
            os.remove(temporary)


def write_bytes(url: str, data: bytes) -> None:
    """Write a file whole or not at all. Its folder must exist."""

    def write() -> None:
        if is_local(url):
            with whole_file(url) as file:
                file.write(data)
        else:  # One request, where `whole_file` takes three.
            store, path = filesystem(url)
            store.pipe_file(path, data)

    attempt("write", url, write)


def make_folder(url: str) -> None:
    """Create a folder and its parents. S3 has none, and asking would create the bucket."""
    if not url.startswith(_S3_PREFIXES):
        store, path = filesystem(url)
        attempt("write", url, lambda: store.makedirs(path, exist_ok=True))


def map_concurrently[T, R](function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Apply an I/O-bound `function` on a thread pool. An error cancels the calls not yet begun."""
    with ThreadPoolExecutor(_MAX_CONCURRENT_REQUESTS) as pool:
        return list(pool.map(function, items))


def apply_to_each(url: str, function: Callable[[str], object], relatives: Iterable[str]) -> None:
    """Overlap an object store's round trips. A file system gains nothing from threads."""
    if is_local(url):
        for relative in relatives:
            function(relative)
    else:
        map_concurrently(function, relatives)


def _list_entries(url: str) -> dict[str, bool]:
    """Map each name in a directory to whether it is a subdirectory. Links are not followed."""
    with suppress(FileNotFoundError, NotADirectoryError):
        if is_local(url):
            return {entry.name: entry.is_dir(follow_symlinks=False) for entry in os.scandir(url)}
        store, path = filesystem(url)
        prefix = f"{path.rstrip('/')}/"
        entries = {info["name"].rstrip("/"): info["type"] for info in store.ls(path, detail=True)}
        return {
            name.removeprefix(prefix): entry_type == "directory"
            for name, entry_type in entries.items()
            if name.startswith(prefix)
        }
    return {}


def list_directory(url: str) -> dict[str, bool]:
    """Map each name in a directory, which may be missing, to whether it is a subdirectory."""
    return attempt("read", url, partial(_list_entries, url))


def directory_exists(url: str) -> bool:
    """Say whether `url` is a directory. On an object store, that is a prefix of some key."""
    return bool(list_directory(url)) or (is_local(url) and os.path.isdir(url))


def files_under(url: str, exclude: Collection[str] = ()) -> list[str]:
    """Return the sorted relative paths of all files below a directory, which may be missing.

    Top-level names in `exclude` are left out. A failed listing is an error.
    """
    if url.startswith(_S3_PREFIXES):  # One flat listing, which raises its errors.
        store, path = filesystem(url)
        found = attempt("read", url, lambda: store.find(path))
        below = (name[len(path) + 1 :] for name in found if name.startswith(f"{path}/"))
        names = (name for name in below if name and not name.endswith("/"))
        return sorted(name for name in names if name.partition("/")[0] not in exclude)
    # fsspec's generic `find` and `walk` omit a subdirectory that they cannot list.
    files: list[str] = []
    for name, is_directory in list_directory(url).items():
        if name not in exclude:
            children = files_under(f"{url}/{name}") if is_directory else None
            files += [name] if children is None else [f"{name}/{child}" for child in children]
    return sorted(files)


def remove(url: str, relatives: list[str]) -> None:
    """Delete the named files of a folder, if they are there, in any order."""
    store, path = filesystem(url)

    def delete(relative: str) -> None:
        with suppress(FileNotFoundError):
            store.rm_file(f"{path}/{relative}")

    apply_to_each(url, lambda name: attempt("write", url, partial(delete, name)), relatives)


def remove_folder(url: str) -> None:
    """Delete a folder and all in it, if it is there."""
    if not is_local(url):
        remove(url, files_under(url))
    elif os.path.isdir(url):
        attempt("write", url, lambda: shutil.rmtree(url))


def sync_paths(paths: Iterable[str]) -> None:
    """Make files, or the entries of directories, outlast a power cut. Objects already do."""

    def sync_path(path: str) -> None:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
            if full_fsync := getattr(fcntl, "F_FULLFSYNC", None):  # macOS: flush the drive's cache.
                with suppress(OSError):  # Network file systems do not support it.
                    fcntl.fcntl(descriptor, full_fsync)
        finally:
            os.close(descriptor)

    # Concurrent calls share one commit of the file system's journal.
    local_paths = filter(is_local, paths)
    map_concurrently(lambda path: attempt("write", path, partial(sync_path, path)), local_paths)


def list_tree(directory: str, files: Iterable[str]) -> list[str]:
    """Return the URLs of `directory`, of the relative paths `files`, and of their parents."""
    relatives = {str(path) for name in files for path in (name, *Path(name).parents[:-1])}
    return [directory, *(f"{directory}/{relative}" for relative in sorted(relatives))]


def move(source: str, target: str) -> None:
    """Make a file appear whole at `target` in the same store. The source may remain."""
    store, path = filesystem(source)
    transfer = os.replace if is_local(source) else store.cp_file
    attempt("write", target, lambda: transfer(path, filesystem(target)[1]))
