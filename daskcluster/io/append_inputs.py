"""Tells which inputs of --append are new, and which are labelled already under any name.

A file whose path and version (size and mtime, or ETag) are on record is not read. Any other is
hashed once, and compared with the content digest that `_SUCCESS` records for each part.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import count
from typing import Any, NamedTuple

from daskcluster.errors import InputError
from daskcluster.io.append_sources import (
    SourceFile,
    SourceLocator,
    get_part_label,
    hash_content,
    hash_text,
    hash_version,
    parse_part_name,
)
from daskcluster.io.append_undigested import FileOpener, UndigestedParts
from daskcluster.io.failures import redact
from daskcluster.io.locations import InputFile
from daskcluster.io.pieces import Piece
from daskcluster.io.storage import map_concurrently

_MAX_NAMED_FILES = 10


@dataclass
class _Part:
    name: str
    row_count: int
    digest: str | None  # None if `_SUCCESS` has no record of it and its file has not been seen.
    sources: dict[str, SourceFile]  # By path hash: the files known to hold its content.


class _Match(NamedTuple):
    part: _Part
    replaced_path_hash: str | None = None  # None for a copy.


class InputIndex:
    """The inputs of one run, matched with the earlier parts. Refuses a file that has changed."""

    def __init__(
        self,
        out: str,
        parts: Mapping[str, list[Piece]],
        record: dict[str, Any],
        inputs: Sequence[InputFile],
        open_file: FileOpener,
    ) -> None:
        self.new_files: dict[InputFile, str] = {}  # Each one's part name.
        self.duplicates: dict[InputFile, str] = {}  # Files with a new path and a labelled content.
        self._out, self._locator = out, SourceLocator(out, inputs)
        self._parts = {name: _load_part(name, parts[name], record.get(name)) for name in parts}
        self._files: dict[str, InputFile] = {}
        for file in inputs:  # A second link to a file is not new.
            self._files.setdefault(self._locator.hash_path(file.url), file)

        unchanged = self._find_unchanged_files()
        self._digests = self._compute_digests(unchanged)
        for path_hash, part in unchanged.items():
            self._record_source(path_hash, _Match(part, path_hash))
        finder = _PartFinder(list(self._parts.values()), self._digests, self._locator)
        undigested_names = [part.name for part in self._parts.values() if not part.digest]
        undigested = UndigestedParts(parts, undigested_names, open_file)
        unmatched = []
        for path_hash, file in self._files.items():
            if path_hash in unchanged:
                continue
            if match := finder.find_match(path_hash, self._locator.describe_file(file)):
                self._record_source(path_hash, match)
            elif name := undigested.pop_match(file, hash_version(file)):
                part = self._parts[name]
                # Its directory is not on record, so its path is free only if another file has it.
                reused_path_hash = next(filter(self._files.__contains__, part.sources), None)
                self._record_source(path_hash, _Match(part, reused_path_hash))
            else:
                unmatched.append(path_hash)
        self._refuse_changed_files(set(unmatched))
        self._forget_deleted_copies()
        for path_hash in unmatched:
            self._add_part(path_hash)

    def to_record(self) -> dict[str, Any]:
        return {
            name: {
                "digest": part.digest,
                "sources": {key: source._asdict() for key, source in part.sources.items()},
            }
            for name, part in sorted(self._parts.items())
        }

    def _find_unchanged_files(self) -> dict[str, _Part]:
        """Return the part of each input whose path and version are on record, by path hash."""
        recorded = {
            (path_hash, source.version_hash): part
            for part in self._parts.values()
            for path_hash, source in part.sources.items()
        }
        return {
            path_hash: part
            for path_hash, file in self._files.items()
            # A store that reported no version when the part was made may report one now.
            for version_hash in (hash_text(f"{file.size}:", 8), hash_version(file))
            if (part := recorded.get((path_hash, version_hash)))
        }

    def _compute_digests(self, unchanged: dict[str, _Part]) -> dict[str, str]:
        """Return each input's content digest by path hash, reading only those not on record."""
        digests = {path_hash: part.digest for path_hash, part in unchanged.items() if part.digest}
        unread = {key: file for key, file in self._files.items() if key not in digests}
        digests.update(zip(unread, map_concurrently(hash_content, unread.values()), strict=True))
        return digests

    def _record_source(self, path_hash: str, match: _Match) -> None:
        part, file = match.part, self._files[path_hash]
        if path_hash not in part.sources:
            self.duplicates[file] = part.name
        if match.replaced_path_hash:
            part.sources.pop(match.replaced_path_hash, None)
        part.sources[path_hash] = self._locator.describe_file(file)
        part.digest = self._digests[path_hash]

    def _forget_deleted_copies(self) -> None:
        """Free the paths of deleted files whose content is still among the inputs."""
        for part in self._parts.values():
            if any(path_hash in self._files for path_hash in part.sources):
                part.sources = {
                    path_hash: source
                    for path_hash, source in part.sources.items()
                    if path_hash in self._files or not self._locator.is_gone(path_hash, source)
                }

    def _refuse_changed_files(self, unmatched: set[str]) -> None:
        changed = [
            f"{self._files[path_hash]} (labelled in {part.name})"
            for part in self._parts.values()
            for path_hash in part.sources
            if path_hash in unmatched and part.row_count  # An empty file may be filled later.
        ]
        if changed:
            omitted_count = len(changed) - _MAX_NAMED_FILES
            more = f" and {omitted_count} more" if omitted_count > 0 else ""
            raise InputError(
                f"These files changed after they were labelled: "
                f"{', '.join(changed[:_MAX_NAMED_FILES])}{more}. Delete their parts from "
                f"{redact(self._out)} to label them again, or leave them out."
            )

    def _add_part(self, path_hash: str) -> None:
        file = self._files[path_hash]
        label, suffix = get_part_label(file), f"{path_hash}-{hash_version(file)}.parquet"
        names = (f"labels/{label}{f'.{index}' if index else ''}-{suffix}" for index in count())
        self.new_files[file] = name = next(name for name in names if name not in self._parts)
        sources = {path_hash: self._locator.describe_file(file)}
        self._parts[name] = _Part(name, 0, self._digests[path_hash], sources)


class _PartFinder:
    """Finds the part that holds the content of an input whose version is not on record."""

    def __init__(self, parts: list[_Part], digests: dict[str, str], locator: SourceLocator) -> None:
        self._digests, self._locator = digests, locator
        self._by_path: dict[tuple[str | None, str | None], _Match] = {}
        self._by_partition: dict[tuple[str | None, str | None], _Match] = {}
        self._by_digest: dict[str | None, list[_Part]] = defaultdict(list)
        self._get_moved_sources = cache(self._iterate_moved_sources)  # Each is consumed once.
        for part in parts:
            self._by_digest[part.digest].append(part)
            for path_hash, source in part.sources.items():
                self._by_path[part.digest, path_hash] = _Match(part, path_hash)
                if source.resource_hash and path_hash not in digests:
                    self._by_path[part.digest, source.resource_hash] = _Match(part, path_hash)
                if part.row_count > 1:  # Documents and images can be equal by chance.
                    self._by_partition[part.digest, source.partition_hash] = _Match(part)

    def find_match(self, path_hash: str, source: SourceFile) -> _Match | None:
        digest = self._digests[path_hash]
        return (
            self._by_path.get((digest, path_hash))  # Uploaded again, or touched.
            or self._by_path.get((digest, source.resource_hash))  # The same URL with a new token.
            or next(self._get_moved_sources(digest), None)
            or self._by_partition.get((digest, source.partition_hash))  # A copy.
        )

    def _iterate_moved_sources(self, digest: str) -> Iterator[_Match]:
        """Yield the recorded files of `digest` whose path is gone or now has other content."""
        for part in self._by_digest[digest]:
            for path_hash, source in list(part.sources.items()) if part.row_count else ():
                if (
                    self._digests[path_hash] != digest
                    if path_hash in self._digests
                    else self._locator.is_gone(path_hash, source)
                ):
                    yield _Match(part, path_hash)


def _load_part(name: str, pieces: list[Piece], record: dict[str, Any] | None) -> _Part:
    row_count = sum(piece.rows for piece in pieces)
    if record:
        sources = {key: SourceFile(**fields) for key, fields in record["sources"].items()}
        return _Part(name, row_count, record["digest"], sources)
    path_hash, version_hash = parse_part_name(name)
    return _Part(name, row_count, None, {path_hash: SourceFile(version_hash)})
