"""Refuses the files of a table whose log says which rows are live: Delta, Iceberg, Hudi, Spark."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from daskcluster.errors import InputError
from daskcluster.io.directories import (
    HTTP_SCHEMES,
    PREFIX_SCHEMES,
    DirectoryCache,
    Entry,
    EntryType,
    fetch_listings,
    get_real_path,
    list_by_prefix,
    stat_entry,
)
from daskcluster.io.failures import attempt, is_transient
from daskcluster.io.storage import filesystem, is_local, map_concurrently
from daskcluster.io.urls import redact, split_user_info


class _TableFormat(NamedTuple):
    description: str
    readers: str


_ICEBERG_LOG, _SPARK_LOG = "metadata", "_spark_metadata"
_FORMAT_BY_LOG_DIRECTORY = {
    "_delta_log": _TableFormat("a Delta table", "Spark, deltalake or DuckDB's delta_scan"),
    ".hoodie": _TableFormat("a Hudi table", "Spark or hudi-rs"),
    _ICEBERG_LOG: _TableFormat("an Iceberg table", "Spark, PyIceberg or DuckDB's iceberg_scan"),
    _SPARK_LOG: _TableFormat("a Spark Structured Streaming sink", "Spark"),
}
_LOG_PREFIXES = ("_", ".hoodie", _ICEBERG_LOG)  # One request each.
# The stem is a version, a UUID or both, unlike that of customers.metadata.json.
_ICEBERG_METADATA_NAME = re.compile(
    r"(v?[0-9]+|[0-9a-fA-F]{8,})([-.].*)?\.metadata\.json(\.gz)?"
    r"|snap-[0-9].*\.avro|version-hint\.text"
)
_HEAD_BYTES = 2**18


def refuse_logged_tables(
    columnar_urls: Iterable[str], other_urls: Iterable[str], cache: DirectoryCache
) -> None:
    """Raise if an ancestor directory of any file is the root of a table with a log.

    Only a Spark sink keeps rows in formats other than Parquet, ORC and Avro (`columnar_urls`).
    """
    real_urls = (get_real_path(url) if os.path.islink(url) else url for url in columnar_urls)
    directories: dict[str, tuple[str, ...]] = {
        **dict.fromkeys(_collect_ancestors(other_urls), (_SPARK_LOG,)),
        **dict.fromkeys(_collect_ancestors(real_urls), tuple(_FORMAT_BY_LOG_DIRECTORY)),
    }

    def check_directory(directory: str) -> None:
        find_log = partial(_find_log, directory, directories[directory], cache)
        if log_name := attempt("list", directory, find_log):
            table_format = _FORMAT_BY_LOG_DIRECTORY[log_name]
            raise InputError(
                f"{redact(directory)} is {table_format.description} (it has {log_name}/), so its "
                "files can hold deleted, superseded or uncommitted rows. Export the live rows to "
                f"plain Parquet outside it with {table_format.readers}, and read that."
            )

    # Sibling partitions have one layout, so probe one of those that have not been listed.
    remote_probes: dict[str, str] = {}
    for directory in directories:
        if directory in cache.entries or not directory.startswith(PREFIX_SCHEMES):
            check_directory(directory)
        else:
            remote_probes.setdefault(re.sub("=[^/]*", "=", directory), directory)
    map_concurrently(check_directory, remote_probes.values())


def _collect_ancestors(urls: Iterable[str]) -> dict[str, None]:
    """Return each directory above `urls` once, both as named and with symbolic links resolved."""
    parents = {
        url.rpartition("/")[0]: None
        for url in urls
        if not url.startswith(HTTP_SCHEMES)  # A web server has no directories to probe.
    }
    ancestors: dict[str, None] = {}
    for parent in [*parents, *map(get_real_path, parents)]:
        for directory in _iterate_upwards(parent):
            if directory in ancestors:
                break
            ancestors[directory] = None
    return ancestors


def _iterate_upwards(directory: str) -> Iterator[str]:
    """Yield `directory` and its ancestors, up to the bucket, host, data set or top directory."""
    root_depth = 3 if directory.startswith("hf://datasets/") else int(not is_local(directory))
    for _ in range(split_user_info(directory)[1].count("/") - root_depth):
        yield directory
        directory = directory.rpartition("/")[0]


def _find_log(directory: str, log_names: tuple[str, ...], cache: DirectoryCache) -> str | None:
    for entry in _probe_entries(directory, log_names, cache):
        if entry.type is EntryType.DIRECTORY and entry.name in log_names:
            if entry.name != _ICEBERG_LOG:
                return entry.name
            children = cache.entries.get(entry.url) or _ignore_denial(
                partial(_list_children, entry.url)
            )
            if _is_iceberg_log(children):
                return entry.name
    return None


def _is_iceberg_log(children: list[Entry]) -> bool:
    """Check the names in a metadata/ directory, then the content of one *.metadata.json."""
    if any(_ICEBERG_METADATA_NAME.fullmatch(child.name) for child in children):
        return True
    candidates = [child for child in children if child.name.endswith(".metadata.json")]
    return bool(candidates and _ignore_denial(partial(_select_if_iceberg_metadata, candidates[0])))


def _select_if_iceberg_metadata(entry: Entry) -> list[Entry]:
    store, path = filesystem(entry.url)
    with store.open(path, "rb") as content:
        return [entry] if b'"format-version"' in content.read(_HEAD_BYTES) else []


def _probe_entries(directory: str, names: tuple[str, ...], cache: DirectoryCache) -> list[Entry]:
    """Return at least the entries called `names`, without listing a directory of unknown size."""
    if directory in cache.entries:
        return cache.entries[directory]
    if directory.startswith(PREFIX_SCHEMES):
        prefixes = [p for p in _LOG_PREFIXES if any(name.startswith(p) for name in names)]
        probes = [partial(list_by_prefix, directory, prefix) for prefix in prefixes]
    else:
        probes = [partial(_stat_child, directory, name) for name in names]
    return [entry for probe in probes for entry in _ignore_denial(probe)]


def _stat_child(directory: str, name: str) -> list[Entry]:
    return list(filter(None, [stat_entry(f"{directory}/{name}")]))


def _list_children(directory: str) -> list[Entry]:
    return fetch_listings(directory, recursive=False)[directory]


def _ignore_denial(probe: Callable[[], list[Entry]]) -> list[Entry]:
    """Access to an input does not imply access to its ancestors. An outage is still an error."""
    try:
        return probe()
    except Exception as error:  # Stores refuse a path above their root with errors of any type.
        if is_transient(error):
            raise
        return []
