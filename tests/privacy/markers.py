"""Inputs with a unique marker in every cell, and a search for markers in a command's output."""

import json
import re
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from daskcluster.io.store import load_state, save_state
from jobs.demo import messages

ROW_COUNT = 120
# Reports round their numbers, so the cells of the small clusters have magnitudes of their own.
OUTLIERS = np.array([7.3185e10, 4.6273e11, 4.6274e11])
SPARSE_CELL = 5.9137e12  # The only value of its column.

_TEXT_MARKER = re.compile(r"zq[a-z]{4}qz|data:image/png", re.IGNORECASE)
_NUMBER = re.compile(r"(?<![\w.])\d[\d,]*\d(?:\.\d+)?(?:e[-+]?\d+)?|\d\.\d+e[-+]?\d+")
_FEATURES = 5000 + 1200 * np.eye(3)[np.arange(ROW_COUNT) % 3]
_FEATURES += 100 * np.random.default_rng(0).normal(size=_FEATURES.shape)


def make_marker(number):
    """Return a word that the tokeniser keeps whole, and that no stemmer shortens."""
    return f"zq{''.join(ascii_lowercase[number // 26**digit % 26] for digit in range(4))}qz"


def make_markers(column_index, count=ROW_COUNT):
    return [make_marker(1000 * column_index + row) for row in range(count)]


def make_table():
    """Three groups of rows, then a group of one and a group of two."""
    features = _FEATURES.copy()
    features[0, 0], features[1:3, 1] = OUTLIERS[0], OUTLIERS[1:]
    groups = ["north", "south", "west"] * (ROW_COUNT // 3)
    notes = zip(groups, make_markers(2), make_markers(3), strict=True)
    return pa.table(
        {
            **dict(zip("xyz", features.T, strict=True)),
            "email": [f"{marker}@example.org" for marker in make_markers(1)],
            "note": [
                f"Branch {group} called {first} and {second}" for group, first, second in notes
            ],
            "group": [*make_markers(4, 4), *groups[4:]],
            "salary": [None] * 5 + [SPARSE_CELL] + [None] * (ROW_COUNT - 6),
            "age": [*["40"] * 7, make_marker(5000), *["40"] * (ROW_COUNT - 8)],
        }
    )


def make_embeddings():
    """Vectors too long to have means, so that clusters are named after a described column."""
    vectors = np.repeat(_FEATURES, 12, axis=1)
    return make_table().select(["email", "note"]).append_column("vector", pa.array(list(vectors)))


def make_corpus(row_count=ROW_COUNT):
    """Each document has a word of its own and one that a second has. Two have no other words."""
    table = messages(row_count)
    own, paired = make_markers(6, row_count), np.repeat(make_markers(7, row_count // 2), 2)
    bodies = ["", "", *table["text"].to_pylist()[2:]]
    texts = [f"{body} {f'{a} {b} ' * 3}" for body, a, b in zip(bodies, own, paired, strict=True)]
    topics = [*make_markers(8, 2), *table["topic"].to_pylist()[2:]]
    return pa.table({"text": texts, "topic": topics, "author": make_markers(9, row_count)})


def write_images(directory):
    """Write two images, a damaged one and a file of another type, all named by markers."""
    directory.mkdir()
    first, second, damaged, other = make_markers(10, 4)
    for seed, name in enumerate([first, second]):
        pixels = np.random.default_rng(seed).integers(0, 256, (12, 12, 3), np.uint8)
        Image.fromarray(pixels).save(directory / f"{name}.png")
    (directory / f"{damaged}.png").write_text(make_marker(10_005))
    (directory / f"{other}.xyz").write_text(make_marker(10_006))


def decode_file(path):
    if path.suffix == ".parquet":
        table = pq.read_table(path)
        return f"{table.to_pylist()} {table.schema.metadata}"
    if path.suffix == ".npy":
        return str(np.load(path).tolist())
    if path.name == "_SUCCESS":  # It lists the result's files, and a recoloured image is the data.
        return re.sub(r"recolored/[^\"]+", "", path.read_text())
    return path.read_text()


def unscale_model(directory):
    """Return a table model's centres and leaves in the input's units, from its files alone."""
    index = json.loads((directory / "state.json").read_text())
    arrays = {entry["place"][-1]: np.load(directory / entry["file"]) for entry in index["arrays"]}
    if "factor" not in arrays:
        return ""
    points = np.vstack([arrays[name] for name in ("centres", "leaves") if name in arrays])
    factor = np.where(arrays["factor"] == 0, np.inf, arrays["factor"])
    return str((points / factor + arrays["origin"]).tolist())


def read_outputs(root):
    """Return the decoded content of each file below `root` that does not hold the rows."""
    outputs = {}
    for path in Path(root).rglob("*"):
        if path.is_file() and not {"labels", "recolored"} & set(path.parts):
            outputs[str(path.relative_to(root))] = f"{path.name} {decode_file(path)}"
        if path.name == "state.json":
            outputs[str(path.relative_to(root))] += unscale_model(path.parent)
    return outputs


def find_markers(text):
    """Return the text markers in `text`, and its numbers that equal a cell."""
    # A comma separates thousands in the terminal, and numbers in compact JSON.
    tokens = _NUMBER.findall(text) + _NUMBER.findall(text.replace(",", " "))
    numbers = np.array([float(token.replace(",", "")) for token in tokens])[:, None]
    is_outlier = np.isclose(numbers, [*OUTLIERS, SPARSE_CELL], rtol=1e-3).any(axis=1)
    is_cell = np.isclose(numbers, _FEATURES.ravel(), rtol=1e-12, atol=0).any(axis=1)
    return {*_TEXT_MARKER.findall(text), *numbers[is_outlier | is_cell, 0].tolist()}


def find_leaks(outputs):
    """Return the markers in each output that has any."""
    return {name: found for name, text in outputs.items() if (found := find_markers(text))}


def remove_row_counts(result_directory):
    """Make a result's model like one stored before models had a `redaction`."""
    state = load_state(f"{result_directory}/model")
    del state["redaction"]
    save_state(f"{result_directory}/model", state)
