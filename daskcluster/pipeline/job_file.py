"""Reads a TOML job into the same settings that the flags fill."""

import datetime
import os
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from daskcluster.errors import InputError, nearest_names
from daskcluster.io.storage import absolute
from daskcluster.pipeline.settings import COMMANDS, Settings

FORMAT_VERSION = 1
_PATH_KEYS = ("input", "output", "previous", "model")
_PLACEHOLDER = re.compile(r"\{date(?::(?P<format>[^}]+))?\}|\$\{(?P<variable>\w+)\}")
_MISTYPED = re.compile(r"\{[^{}]*\}|(?<![^/])\$[A-Za-z_]\w*")


def read_job(path: Path, date: datetime.date, overrides: Sequence[str] = ()) -> Settings:
    """Return the job's settings for `date`. Each override is `key=value`."""
    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is not a readable UTF-8 TOML file: {error}") from None
    if table := next((key for key, value in written.items() if isinstance(value, dict)), None):
        raise InputError(f"{path} has a table [{table}]. Put its keys at the top, without one.")
    pairs = [*written.items(), *map(_override, overrides)]
    values = {key.replace("-", "_"): value for key, value in pairs}
    if (version := values.pop("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise InputError(f"{path} has format_version {version!r}. Upgrade daskcluster to run it.")
    command = str(values.pop("command", ""))
    if command not in COMMANDS:
        raise InputError(
            f'{path} needs a line such as command = "text". {nearest_names(command, COMMANDS)}'
        )
    for key in (*_PATH_KEYS, "scheduler", "stop_words"):
        if key in values and not (key == "stop_words" and isinstance(values[key], list)):
            values[key] = _resolved(key, values[key], path.absolute().parent, date)
    return COMMANDS[command].parse(values)


def _override(text: str) -> tuple[str, Any]:
    """A value stays text, as a flag's is, unless it is written as a TOML list."""
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set takes key=value, as in --set k=30, not {text!r}.")
    if not value.startswith("["):
        return key.strip(), value
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        raise InputError(f'--set {key} has a broken list. Write it as ["a", "b"].') from None


def _resolved(key: str, value: Any, folder: Path, date: datetime.date) -> Any:
    if isinstance(value, list):
        return [_resolved(key, item, folder, date) for item in value]
    if not isinstance(value, str):
        return value
    if mistyped := _MISTYPED.search(_PLACEHOLDER.sub("_", value)):
        raise InputError(
            f"{key} holds {mistyped[0]}, which stands for nothing. Write {{date}}, "
            "{date:%Y/%m/%d} or ${VARIABLE}; a name with such signs can come from a variable."
        )
    value = _PLACEHOLDER.sub(lambda found: _filled(found, key, date), value)
    names_a_list = key == "stop_words" and value.isalpha() and not (folder / value).is_file()
    if key == "scheduler" or names_a_list or "://" in value or not value:
        return value
    return absolute(folder / os.path.expanduser(value))


def _filled(placeholder: re.Match[str], key: str, date: datetime.date) -> str:
    variable = placeholder["variable"]
    if variable is None:
        return date.strftime(placeholder["format"] or "%Y-%m-%d")
    if not os.environ.get(variable):  # Left empty, it would point the path somewhere else.
        raise InputError(f"{key} uses ${{{variable}}}, which is not set. Set it, or edit the job.")
    return os.environ[variable]
