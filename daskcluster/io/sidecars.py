"""Finds metadata files, such as manifest.json, among files that have a data format's suffix."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import compress

from daskcluster.io.locations import InputFile
from daskcluster.io.sniffing import (
    compute_overlap,
    get_keys,
    map_files,
    parse_json_values,
    read_column_names,
    read_head,
)
from daskcluster.io.suffixes import (
    JSON_LINES,
    TEXT,
    get_format,
    get_name,
    get_name_pattern,
    get_suffix,
    may_be_documentation,
)

_METADATA_NAME = re.compile(
    r"(.*[-._])?(manifest|metadata|meta|schema|dataset_infos?|datapackage)\.json"
    r"|_?(manifest|checksums|md5sums|sha256sums)(\.txt)?"
    r"|_?(manifest|metadata|schema|checksums)\.(csv|tsv|jsonl|ndjson|parquet)"
    r"|manifest-(files|summary)\.json|.*-manifest\.csv"  # DynamoDB and Athena.
    r"|(data[-_ ]?dictionary|codebook)\.(csv|tsv|json)",
    re.DOTALL,
)
# Data has such names too, as in player_stats.csv.
_AMBIGUOUS_NAME = re.compile(
    r"(?<![a-z])(manifest|metadata|schema|dictionary|codebook|glossary|columns|fields|variables"
    r"|descriptions?|stats|statistics|summary|info|readme)\.[a-z]+$"
)
_README_NAME = re.compile(r"(readme|licen[cs]e|notice|changelog|citation)\b")
_MAX_DOCUMENTATION_COUNT = 3
_MIN_OVERLAP = 0.5  # Of a data file's column names with those of the largest file.


def find_metadata_files(files: Sequence[InputFile], *, by_content: bool) -> set[InputFile]:
    """Return those `files` that describe the others. All have a known format.

    A file with a metadata name is data if it has the others' columns, or if there is no other
    data. With `by_content`, one JSON value with other keys is metadata whatever its name.
    """
    named = {file for file in files if _METADATA_NAME.fullmatch(get_name(file))}
    ambiguous = {file for file in files if _AMBIGUOUS_NAME.search(get_name(file))} - named
    if not (
        named or ambiguous or (by_content and any(get_suffix(file) == ".json" for file in files))
    ):
        return set()
    data_by_format = defaultdict(list)
    for file in files:
        if file not in named:
            data_by_format[get_format(file)].append(file)
    others = [file for group in data_by_format.values() for file in group]
    if all(_README_NAME.match(get_name(file)) and may_be_documentation(file) for file in others):
        return set()
    has_only_documentation = len(others) <= _MAX_DOCUMENTATION_COUNT and all(
        map(may_be_documentation, others)
    )
    metadata = set()
    for file_format in {get_format(file) or TEXT for file in named}:
        candidates = [file for file in named if get_format(file) == file_format]
        if file_format == TEXT or file_format not in data_by_format:
            metadata |= {
                f for f in candidates if may_be_documentation(f) or not has_only_documentation
            }
        else:
            reference = get_reference_file(data_by_format[file_format])
            metadata |= _select_by_columns(candidates, reference, _MIN_OVERLAP)
    for group in data_by_format.values():
        if (
            get_format(group[0]) != TEXT
            and (reference := get_reference_file(group)) not in ambiguous
        ):
            metadata |= _select_by_columns([f for f in group if f in ambiguous], reference, 0)
    # Beside another table format, any JSON file is documentation or a mix of formats.
    if by_content and JSON_LINES in data_by_format and data_by_format.keys() <= {JSON_LINES, TEXT}:
        metadata |= _find_json_documents(data_by_format[JSON_LINES])
    return metadata


def get_reference_file(files: Sequence[InputFile]) -> InputFile:
    """Return the file that is most likely to be data."""
    return max(files, key=lambda file: (file.size != 0, not may_be_documentation(file), file.size))


def _select_by_columns(
    candidates: list[InputFile], reference: InputFile, max_shared_fraction: float
) -> set[InputFile]:
    """Return the `candidates` with at most `max_shared_fraction` of their columns in `reference`.

    Beside a file of many records, one JSON object is selected whatever its keys.
    """
    if not candidates:
        return set()
    file_format = get_format(reference) or TEXT
    expected = read_column_names(reference, file_format)
    has_many_records = file_format == JSON_LINES and _count_objects(read_head(reference)) > 1

    def is_metadata(file: InputFile) -> bool:
        if has_many_records and _count_objects(read_head(file)) == 1:
            return True
        names = read_column_names(file, file_format)
        return len(names & expected) <= max_shared_fraction * len(names)

    return set(compress(candidates, map_files(is_metadata, candidates)))


def _count_objects(head: str) -> int:
    return sum(isinstance(value, dict) for value in parse_json_values(head))


def _find_json_documents(files: list[InputFile]) -> set[InputFile]:
    """Return the .json files that hold no records like the others', such as config.json."""
    reference = get_reference_file(files)
    if (
        len(files) > 1
        and may_be_documentation(reference)
        and _count_objects(read_head(reference)) < 2
    ):
        # Each file may be one record, and then the largest may be the metadata.
        reference = sorted(files, key=lambda file: file.size)[(len(files) - 1) // 2]
    groups = defaultdict(list)
    for file in files:
        if file != reference and get_suffix(file) == ".json":
            groups[get_name_pattern(get_name(file))].append(file)
    if not (groups and (expected := read_column_names(reference, JSON_LINES))):
        return set()

    has_many_records = _count_objects(read_head(reference)) > 1
    shard_pattern = get_name_pattern(get_name(reference))

    def is_document(file: InputFile) -> bool:
        values = parse_json_values(head := read_head(file))
        # A damaged or empty shard has no values, and is left to the reader.
        if not values or (len(values) > 1 and head.lstrip().startswith("{")):
            return False
        keys = get_keys(values)
        is_shard_name = get_name_pattern(get_name(file)) == shard_pattern
        if keys and len(values) == 1 and has_many_records and not is_shard_name:
            # The overlap coefficient would be 1 for a description that repeats the data's keys.
            return len(keys & expected) < _MIN_OVERLAP * len(keys)
        return compute_overlap(keys, expected) < _MIN_OVERLAP

    # If the first of a series such as part-N.json is data, the rest need not be opened.
    results = map_files(is_document, [group[0] for group in groups.values()])
    candidates = [
        file
        for group, found in zip(groups.values(), results, strict=True)
        if found
        for file in group
    ]
    return set(compress(candidates, map_files(is_document, candidates)))
