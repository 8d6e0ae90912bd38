"""Tells which files are data and in what format, and hands them to that format's reader."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from daskcluster.errors import InputError
from daskcluster.io.directories import DirectoryCache
from daskcluster.io.locations import (
    RESULT_FILE_REASON,
    FileListing,
    InputFile,
    describe_skipped,
    list_location,
)
from daskcluster.io.options import CsvOptions
from daskcluster.io.parquet import inspect_parquet
from daskcluster.io.pieces import Contents
from daskcluster.io.sidecars import find_metadata_files, get_reference_file
from daskcluster.io.sniffing import (
    compute_overlap,
    has_parquet_magic,
    map_files,
    read_column_names,
    read_header,
)
from daskcluster.io.suffixes import (
    CSV,
    FORMAT_BY_SUFFIX,
    JSON_LINES,
    PARQUET,
    TEXT,
    find_copies,
    get_format,
    get_name_pattern,
    get_suffix,
    is_backup,
    may_be_documentation,
    parse_wrapped_name,
)
from daskcluster.io.table_formats import refuse_logged_tables
from daskcluster.io.urls import redact

_FORMATS = "Parquet, CSV, TSV, JSON Lines or text files"
_SAMPLE_SIZE = 8
_COPY_REASON = "backup or incomplete copy"


def is_delimited(file: InputFile) -> bool:
    """Say whether a file is known to be CSV or TSV."""
    return get_format(file) == CSV


def list_table_files(inputs: Sequence[str]) -> FileListing:
    """Return the inputs' data files, and the reason for skipping each other file."""
    cache = DirectoryCache()
    listings = [_detect_parquet(list_location(location, cache)) for location in inputs]
    urls: dict[bool, list[str]] = {True: [], False: []}
    for file in (file for listing in listings for file in listing):
        urls[get_format(file) == PARQUET or file.url.endswith((".orc", ".avro"))].append(file.url)
    refuse_logged_tables(urls[True], urls[False], cache)
    merged = FileListing.merge(
        listing if _is_named_directly(listing[0]) else _select_data(listing) for listing in listings
    )
    merged = merged.skip(find_copies(merged), _COPY_REASON)
    # A shell expands `export/*` to the manifest, and `OUT/**/*.parquet` to clusters.parquet.
    named = [file for file in merged if _is_named_directly(file) and get_format(file)]
    metadata = find_metadata_files(named, by_content=False)
    return merged.skip(metadata, "metadata").skip(_find_cluster_tables(named), RESULT_FILE_REASON)


def _find_cluster_tables(files: list[InputFile]) -> set[InputFile]:
    """Return each clusters.parquet whose sibling labels/ directory holds some of `files`."""
    urls = {
        f"{f.url.rpartition('/labels/')[0]}/clusters.parquet" for f in files if "/labels/" in f.url
    }
    return {file for file in files if file.url in urls}


def _is_named_directly(file: InputFile) -> bool:
    return file.url == file.origin


def _detect_parquet(listing: FileListing) -> FileListing:
    """Hive writes Parquet with no suffix, Spark with .c000, and pandas' manual with .gzip."""
    candidates = [file for file in listing if get_suffix(file) not in FORMAT_BY_SUFFIX]
    if not candidates:
        return listing
    # A backup has the magic bytes too, and would double the rows.
    if len(backups := set(filter(is_backup, candidates))) < len(listing):
        listing = listing.skip(backups, _COPY_REASON)
        candidates = [file for file in candidates if file not in backups]
    return _detect_format(listing, candidates, PARQUET, has_parquet_magic)


def _detect_format(
    listing: FileListing,
    candidates: list[InputFile],
    file_format: str,
    matches: Callable[[InputFile], bool],
) -> FileListing:
    """Return `listing` with `file_format` set on the `candidates` whose content `matches`.

    The files of one suffix are all opened only if a sample of them has a match, so a million
    images beside a table cost few requests.
    """

    def matches_if_readable(file: InputFile) -> bool:
        try:
            return matches(file)
        except InputError:
            # An unreadable secret.key is no shard, but part-00001 or a .c000 file may be one.
            if file_format == PARQUET and not get_suffix(file)[1:].isalpha():
                raise
            return False

    groups = defaultdict(list)
    for file in candidates:
        groups[get_name_pattern(get_suffix(file))].append(file)
    detected = {}
    for group in groups.values():
        largest = sorted(group, key=lambda file: file.size or 0)[-_SAMPLE_SIZE:]
        sample = list(dict.fromkeys([*group[:: 1 + len(group) // _SAMPLE_SIZE], *largest]))
        if any(map_files(matches_if_readable, sample)):
            for file, is_match in zip(group, map_files(matches, group), strict=True):
                if is_match:
                    detected[file] = replace(file, detected_format=file_format)
    if not detected:
        return listing
    return FileListing((detected.get(file, file) for file in listing), listing.skipped)


def _select_data(listing: FileListing) -> FileListing:
    """Return the files of one directory or glob that are in its main format."""
    origin = listing[0].origin
    metadata = find_metadata_files([file for file in listing if get_format(file)], by_content=True)
    listing = listing.skip(metadata, "metadata")
    if not (groups := _group_by_format(listing)):
        skipped = describe_skipped(listing.select([], "unknown format"))
        raise InputError(f"{redact(origin)} holds no {_FORMATS}{skipped}. Check the path.")
    main_format = max(groups, key=lambda name: _rank_as_data(groups[name]))
    if main_format in (CSV, JSON_LINES):
        listing = _detect_shards(listing, get_reference_file(groups[main_format]), main_format)
        groups = _group_by_format(listing)
    data = groups.pop(main_format)
    for others in groups.values():
        # Some tools mark each directory of an object store with an empty file.
        documentation_count = sum(file.size != 0 for file in others)
        if not all(map(may_be_documentation, others)) or documentation_count > max(len(data), 3):
            raise _make_mixed_formats_error(data[0], others[0])
    if len(data) == len(listing):
        return listing
    _refuse_wrapped_data(listing, main_format)
    listing = listing.select(filter(get_format, listing), "unknown format")
    return listing.select(data, f"not {main_format}, the format of the data")


def _group_by_format(files: list[InputFile]) -> dict[str, list[InputFile]]:
    groups: dict[str, list[InputFile]] = {}
    for file in files:
        if file_format := get_format(file):
            groups.setdefault(file_format, []).append(file)
    return groups


def _rank_as_data(files: list[InputFile]) -> tuple[bool, int]:
    return not all(map(may_be_documentation, files)), sum(file.size for file in files)


def _detect_shards(listing: FileListing, reference: InputFile, file_format: str) -> FileListing:
    """Find files such as part-00001 or b.dat that have the columns of `reference`."""
    candidates = [file for file in listing if get_format(file) in (None, TEXT) and file.size]
    if not candidates:
        return listing
    if file_format == CSV:
        matches = partial(_has_header, read_header(reference))
    else:
        matches = partial(_has_keys, read_column_names(reference, JSON_LINES))
    return _detect_format(listing, candidates, file_format, matches)


def _has_header(header: str, file: InputFile) -> bool:
    return bool(header) and read_header(file) == header


def _has_keys(keys: set[str], file: InputFile) -> bool:
    return compute_overlap(read_column_names(file, JSON_LINES), keys) > 0.5


def _refuse_wrapped_data(listing: FileListing, main_format: str) -> None:
    """Refuse b.csv.zip beside a.csv. Beside b.csv, it is a copy of a file that is read."""
    urls = {file.url for file in listing}
    for file in listing:
        if not get_format(file):
            unwrapped_url, file_format = parse_wrapped_name(file)
            if file_format and unwrapped_url not in urls and main_format in (file_format, TEXT):
                raise InputError(
                    f"{file} is named as {file_format} data, but its suffix "
                    f"{file.url[len(unwrapped_url) :]} cannot be read. Unpack it, or leave it out "
                    "with a glob."
                )


def _make_mixed_formats_error(first: InputFile, second: InputFile) -> InputError:
    return InputError(
        f"The input mixes formats: {first} and {second}. Choose one with a glob, such as "
        f"'FOLDER/**/*{os.path.splitext(first.relative)[1]}'."
    )


def inspect(files: list[InputFile], options: CsvOptions) -> Contents:
    """Learn the files' columns and rows. Readers of text formats are imported only if needed."""
    file_by_format = {}
    for file in files:
        name = get_format(file)
        if name in (None, TEXT) and options.delimiter:
            name = CSV
        elif name is None:
            raise InputError(
                f"{file} is not in a known format. Give {_FORMATS}, or add --delimiter to read "
                "it as CSV. Save a spreadsheet as CSV, and unpack an archive."
            )
        file_by_format[name] = file
    if len(file_by_format) > 1:
        raise _make_mixed_formats_error(*list(file_by_format.values())[:2])
    if CSV in file_by_format:
        from daskcluster.io.delimited import inspect_delimited

        return inspect_delimited(files, options)
    if JSON_LINES in file_by_format:
        from daskcluster.io.json_lines import inspect_json_lines

        return inspect_json_lines(files, options)
    if TEXT in file_by_format:
        from daskcluster.io.documents import inspect_documents

        return inspect_documents(files, options)
    return inspect_parquet(files)
