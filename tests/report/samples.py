"""Made-up inputs for the tests of the report."""

import numpy as np
import pyarrow as pa
from PIL import Image

from jobs.demo import messages

MARKUP = "</script><img src=x onerror=ran=1>{{7*7}}[red]$\\bad{$"
HOSTILE = MARKUP + "\x1b[2J\x9b\u202e"
SPELT = MARKUP + r"\x1b[2J\x9b\u202e"


def blobs(columns, rows=400):
    """Four far groups, in units that scaling changes, with each row's `kind` and `name`."""
    rng = np.random.default_rng(0)
    corners = np.array([[0, 0, 0, 1, 0, 1], [1, 0, 1, 0, 0, 0], [0, 1, 1, 1, 1, 0], [1] * 6])
    kinds = rng.choice(4, rows, p=[0.4, 0.3, 0.2, 0.1])
    values = 5000 + 100 * (12 * corners[kinds, :columns] + rng.normal(size=(rows, columns)))
    table = {f"measure_{at}": column for at, column in enumerate(values.T)}
    names = [f"person-{row:04}" for row in range(rows)]
    return pa.table(table | {"kind": [f"kind {kind}" for kind in kinds], "name": names})


def hostile_texts():
    inbox = messages(120).to_pydict()
    texts = [f"{HOSTILE} 快递 {text}" for text in inbox["text"]]
    return pa.table({HOSTILE: texts, "class": [HOSTILE + topic for topic in inbox["topic"]]})


def hostile_table():
    plain = blobs(2).to_pydict()
    columns = {f"$\\bad{{$<b>\x1b[2J{at}": plain[f"measure_{at}"] for at in range(2)}
    return pa.table(columns | {"class": [HOSTILE + kind for kind in plain["kind"]]})


def flags(folder):
    """Write two grainy images that are half red, a third green and a sixth blue, and a bad file."""
    folder.mkdir(exist_ok=True)
    stripes = np.repeat([[200, 30, 30], [30, 160, 60], [40, 60, 200]], [30, 20, 10], axis=0)
    for seed, name in enumerate(["plain", "<img src=x onerror=ran=1>"]):
        grain = np.random.default_rng(seed).integers(-9, 10, (40, 60, 3))
        Image.fromarray((stripes + grain).astype(np.uint8)).save(folder / f"{name}.png")
    (folder / "broken.png").write_text("no image")
    return folder
