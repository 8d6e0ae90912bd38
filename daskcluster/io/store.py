"""Stores a model or checkpoint as JSON and plain array files. Loading never runs code."""

import json
import re
from hashlib import sha256
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray

from daskcluster.errors import InputError
from daskcluster.io.failures import redact
from daskcluster.io.storage import (
    UNFINISHED_SUFFIX,
    absolute,
    files_under,
    make_folder,
    read_if_present,
    remove,
    write_bytes,
)

FORMAT_VERSION = 1

_INDEX = "state.json"
_ARRAY_NAME = re.compile(r"\w*-([0-9a-f]{16})\.npy")

type Place = list[str | int]  # The keys and indices that lead to a value.


def save_state(folder_url: str, state: dict[str, Any]) -> None:
    """Store nested dicts and lists of JSON values and arrays, replacing an earlier state.

    Arrays are named after their content and the index is written last, so a save that is cut
    short leaves the earlier state whole.
    """
    folder = absolute(folder_url)
    arrays: list[tuple[Place, NDArray[Any]]] = []
    values = _without_arrays(state, [], arrays)
    make_folder(folder)
    files = []
    for place, array in arrays:
        buffer = BytesIO()
        np.save(buffer, array, allow_pickle=False)
        label = re.sub(r"[^A-Za-z0-9]+", "_", "_".join(map(str, place)))[-60:]
        name = f"{label}-{_digest(buffer.getvalue())}.npy"
        write_bytes(f"{folder}/{name}", buffer.getvalue())
        files.append({"place": place, "file": name})
    body = {"state": values, "arrays": files}
    index = {"format_version": FORMAT_VERSION, "checksum": _checksum(body), **body}
    write_bytes(f"{folder}/{_INDEX}", json.dumps(index).encode())
    unused = set(files_under(folder)) - {entry["file"] for entry in files}
    remove(folder, [n for n in unused if _ARRAY_NAME.fullmatch(n) or n.endswith(UNFINISHED_SUFFIX)])


def has_state(folder_url: str) -> bool:
    """Say whether a save to this folder has ever finished."""
    return read_if_present(f"{absolute(folder_url)}/{_INDEX}") is not None


def load_state(folder_url: str) -> dict[str, Any]:
    """Return what `save_state` stored, with tuples as lists. Refuse a newer or damaged state."""
    folder = absolute(folder_url)
    content = read_if_present(f"{folder}/{_INDEX}")
    if content is None:
        raise InputError(f"{redact(folder)} holds no model: {_INDEX} is missing. Check the path.")
    try:
        index = json.loads(content)
        if (version := index["format_version"]) > FORMAT_VERSION:
            raise InputError(
                f"The model in {redact(folder)} has format {version}, which is newer than this "
                f"version of daskcluster reads ({FORMAT_VERSION}). Upgrade daskcluster."
            )
        if index["checksum"] != _checksum({key: index[key] for key in ("state", "arrays")}):
            raise ValueError(f"{_INDEX} does not match its checksum")
        state = dict(index["state"])
        for entry in index["arrays"]:
            holder: Any = state
            for step in entry["place"][:-1]:
                holder = holder[step]
            holder[entry["place"][-1]] = _load_array(folder, entry["file"])
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, RecursionError, EOFError) as error:
        raise InputError(
            f"The model in {redact(folder)} is damaged: {error}. Restore it, or fit it again."
        ) from None
    return state


def _without_arrays(value: Any, place: Place, arrays: list[tuple[Place, NDArray[Any]]]) -> Any:
    if isinstance(value, np.ndarray):
        arrays.append((place, value))
        return None
    if isinstance(value, dict):
        if not all(isinstance(key, str) for key in value):
            raise TypeError(f"JSON would turn the keys at {place} into strings")
        return {key: _without_arrays(item, [*place, key], arrays) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_arrays(item, [*place, at], arrays) for at, item in enumerate(value)]
    return value.item() if isinstance(value, np.generic) else value


def _load_array(folder: str, name: str) -> NDArray[Any]:
    named = _ARRAY_NAME.fullmatch(name)
    if not named or (content := read_if_present(f"{folder}/{name}")) is None:
        raise ValueError(f"{name!r} is missing")
    if _digest(content) != named[1]:
        raise ValueError(f"{name} does not match its checksum")
    return np.asarray(np.load(BytesIO(content), allow_pickle=False))


def _digest(content: bytes) -> str:
    return sha256(content).hexdigest()[:16]


def _checksum(body: dict[str, Any]) -> str:
    return _digest(json.dumps(body).encode())
