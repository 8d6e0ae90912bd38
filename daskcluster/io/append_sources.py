"""Identifies the input files of --append by hashes, and checks whether a recorded one is gone.

`_SUCCESS` gets no credentials and no path below the directory that the user gave. A file is found
again by listing that directory and hashing the paths.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from hashlib import sha256
from typing import NamedTuple

from daskcluster.errors import InputError, RunError
from daskcluster.io.decoding import read_chunks
from daskcluster.io.directories import HTTP_SCHEMES
from daskcluster.io.locations import InputFile
from daskcluster.io.pieces import partition_values
from daskcluster.io.storage import is_local, list_directory
from daskcluster.io.urls import split_user_info, strip_credentials, strip_signature

PART_NAME = re.compile(r"labels/[\w.-]+-([0-9a-f]{16})-([0-9a-f]{8})\.parquet")


class SourceFile(NamedTuple):
    """The record of an input file. A part's name supplies only `version_hash`."""

    version_hash: str
    partition_hash: str | None = None  # Of the values of its `key=value` directories.
    resource_hash: str | None = None  # For a URL with a token: of the URL without it.
    input_directory: str | None = None  # None if it cannot be listed.
    depth: int = 0  # The number of path components below `input_directory`.


class SourceLocator:
    """Local paths are relative to OUT, so that the two can be moved or mounted together."""

    def __init__(self, out: str, inputs: Iterable[InputFile]) -> None:
        self._out = out
        origins = {file.origin or file.url for file in inputs}
        self._user_info_by_store = {
            _get_store(bare_url): user_info for user_info, bare_url in map(split_user_info, origins)
        }
        self._normalize_directory = cache(self._normalize_url)
        self._get_path_hashes = cache(self._list_path_hashes)

    def hash_path(self, url: str) -> str:
        return hash_text(self._normalize_url(url), 16)

    def describe_file(self, file: InputFile) -> SourceFile:
        partition_hash = hash_text(repr(sorted(partition_values(file).items())), 8)
        record = SourceFile(hash_version(file), partition_hash)
        if not is_local(file.url) and strip_credentials(file.url) != strip_signature(file.url):
            return record._replace(resource_hash=hash_text(strip_credentials(file.url), 16))
        if file.url.startswith(HTTP_SCHEMES):  # An index page may omit files.
            return record
        depth = file.relative.count("/") + 1
        directory = self._normalize_directory(file.url.rsplit("/", depth)[0] or "/")
        return record._replace(input_directory=directory, depth=depth)

    def is_gone(self, path_hash: str, record: SourceFile) -> bool:
        """Return True only if a listing shows that the file is no longer at its path."""
        if record.input_directory is None:
            return False
        path_hashes = self._get_path_hashes(record.input_directory, record.depth)
        return path_hashes is not None and path_hash not in path_hashes

    def _normalize_url(self, url: str) -> str:
        if not is_local(url):
            return strip_signature(url)
        path = os.path.realpath(url)
        return os.path.relpath(path, self._out) if is_local(self._out) else path

    def _list_path_hashes(self, directory: str, depth: int) -> set[str] | None:
        """Return None if the listing fails, or if this run has no input in that remote store."""
        if is_local(directory):
            directory = os.path.normpath(os.path.join(self._out, directory))
        elif (user_info := self._user_info_by_store.get(_get_store(directory))) is None:
            return None
        elif user_info:
            directory = directory.replace("://", f"://{user_info}@", 1)
        with suppress(InputError, RunError):
            return set(map(self.hash_path, _list_at_depth(directory, depth)))
        return None


def _get_store(url: str) -> str:
    """Return the scheme and the bucket or host of a URL."""
    return "/".join(url.split("/")[:3])


def _list_at_depth(directory: str, depth: int) -> Iterator[str]:
    for name, is_directory in list_directory(directory).items():
        url = f"{directory}/{name}"
        if depth == 1:
            yield url
        elif is_directory or os.path.isdir(url):  # Inputs are read through symbolic links.
            yield from _list_at_depth(url, depth - 1)


def get_part_label(file: InputFile) -> str:
    """Return the start of the name of a part that is made from `file`."""
    stem = os.path.splitext(file.relative)[0]
    # Readers skip names that start with _ or a dot, and take = for a partition.
    label = re.sub(r"[^\w.-]+", "-", stem).lstrip("_.-").encode()[-150:].decode(errors="ignore")
    return label.lstrip("_.-") or "part"


def parse_part_name(name: str) -> tuple[str, str]:
    """Return the path hash and the version hash of the file that a part was made from."""
    match = PART_NAME.fullmatch(name)
    assert match
    return match[1], match[2]


def hash_text(text: str, length: int) -> str:
    return sha256(os.fsencode(text)).hexdigest()[:length]


def hash_version(file: InputFile) -> str:
    return hash_text(file.fingerprint, 8)


def hash_content(file: InputFile) -> str:
    """Return the digest of the decompressed bytes."""

    def hash_stream() -> str:
        digest = sha256()
        for chunk in read_chunks(file) if file.size else ():
            digest.update(chunk)
        return digest.hexdigest()[:32]

    return file.reading(hash_stream)
