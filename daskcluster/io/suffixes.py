"""What the name of a file says about its format."""

import os
import re
from collections.abc import Sequence

from daskcluster.io.decoding import COMPRESSIONS
from daskcluster.io.locations import InputFile

PARQUET, CSV, JSON_LINES, TEXT = "Parquet", "CSV", "JSON Lines", "text"
FORMAT_BY_SUFFIX = {
    **dict.fromkeys((".parquet", ".parq", ".pq"), PARQUET),
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv"), CSV),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), JSON_LINES),
    **dict.fromkeys((".txt", ".text", ".md", ".rst", ".html", ".htm", ".eml"), TEXT),
}

_DOCUMENTATION_SUFFIXES = ("", ".json", ".txt", ".md", ".rst", ".html")
_SEQUENCE_NUMBER = re.compile(r"[-._][0-9][-._0-9]*$")  # As in log.csv.1 and log.csv-20270107.
_SHARD_SUFFIX = re.compile(rf"[-._][0-9][-._0-9]*({'|'.join(map(re.escape, COMPRESSIONS))})?")
# A dot, or the end of a format's suffix as in a.csv_save. Hive's 000000_0_copy_1 has new rows.
_SUFFIX_START = re.compile("|".join([r"\.", *(rf"(?<=\{s})[-_ ]" for s in FORMAT_BY_SUFFIX)]))
_NUMBER = re.compile("[a-f]*[0-9][0-9a-f]*")
_BACKUP_SUFFIX = re.compile(
    r"(~|\.([a-z]+[-_])?(bak|backup|old|orig|tmp|temp|swp)[-._0-9]*"
    r"|\.(part|partial|crdownload|download|filepart|inprogress|incomplete|_copying_))$"
)
# A compression or archive that no reader decodes, or a piece made by `split`.
_UNREADABLE_WRAPPER = re.compile(
    r"(?P<unwrapped>.*(?P<suffix>\.[a-z]+))"
    r"\.(zip|7z|rar|gzip|bzip2|zstd|snappy|sz|br|deflate|lzo|lzma|z|gpg|a[a-z]|part-?[0-9]+"
    r"|(gz|bz2|xz|zst|lz4)\.[0-9]+)",
    re.IGNORECASE,
)


def get_name(file: InputFile) -> str:
    """Return the last path component of `file`, in lower case and without a compression suffix."""
    name = (file.relative if "?" in file.url else file.url).rpartition("/")[2].lower()
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix in COMPRESSIONS else name


def get_suffix(file: InputFile) -> str:
    """Return the suffix of `file` that names its format: .csv for a.CSV.gz and for a.csv.1."""
    if (suffix := file.url[file.url.rfind(".") :]) in FORMAT_BY_SUFFIX and "?" not in file.url:
        return suffix  # The usual case, which is evaluated several times for each file.
    if "." not in (name := get_name(file)):
        return ""
    inner_suffix = os.path.splitext(_SEQUENCE_NUMBER.sub("", name))[1]
    return (
        inner_suffix if inner_suffix in FORMAT_BY_SUFFIX else os.path.splitext(name)[1].rstrip(".")
    )


def get_format(file: InputFile) -> str | None:
    """Return the format detected in `file`, else that of its suffix. No suffix means text."""
    if file.detected_format:
        return file.detected_format
    return FORMAT_BY_SUFFIX.get(suffix) if (suffix := get_suffix(file)) else TEXT


def may_be_documentation(file: InputFile) -> bool:
    """Say whether the suffix of `file` is usual for documentation beside data."""
    return not file.detected_format and get_suffix(file) in _DOCUMENTATION_SUFFIXES


def is_backup(file: InputFile) -> bool:
    """Say whether `file` is named as a backup or as a transfer in progress."""
    return bool(_BACKUP_SUFFIX.search(get_name(file)))


def find_copies(files: Sequence[InputFile]) -> set[InputFile]:
    """Return the content-detected `files` named as another one plus a non-numeric suffix."""
    detected = [file for file in files if file.detected_format]
    urls = {file.url for file in files} if detected else set()

    def is_copy(file: InputFile) -> bool:
        url = file.url
        return any(
            url[: match.start()] in urls and not _SHARD_SUFFIX.fullmatch(url, match.start())
            for match in _SUFFIX_START.finditer(url, url.rfind("/"))
        )

    return set(filter(is_copy, detected))


def parse_wrapped_name(file: InputFile) -> tuple[str, str | None]:
    """Return the URL and format of the content of a file such as a.csv.zip; else no format."""
    if match := _UNREADABLE_WRAPPER.fullmatch(file.url):
        return match["unwrapped"], FORMAT_BY_SUFFIX.get(match["suffix"].lower())
    return file.url, None


def get_name_pattern(name: str) -> str:
    """Replace the numbers and hexadecimal ids in `name`, so that one writer's parts are equal."""
    return _NUMBER.sub("0", name)
