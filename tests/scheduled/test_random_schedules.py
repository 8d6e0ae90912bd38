"""Random sequences of nights, checked against a model of the rows and ids that must exist."""

import datetime
import itertools
import random

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from daskcluster import assign, cluster_table
from daskcluster.io.latest import find_result
from tests.io.crashes import killed_at
from tests.io.reading import encode_parquet
from tests.scheduled.readers import read_with_every_library

CENTRES = [(0, 0), (20, 0), (0, 20)]  # In the order of their ids, since the sizes fall.
VALUE_MAKERS = [lambda _: None, int, lambda row_id: row_id + 0.5]
STEPS = ["add", "add", "add", "add_empty", "rename", "rename", "upload_again", "delete", "refit"]


def run_append(out, root):
    return assign(f"{root}/data", out, f"{root}/fits/*", append=True, report=False)


def run_fit(out, root, source, seed):
    options = {"columns": ["x", "y"], "previous": f"{root}/fits/*", "seed": seed, "report": False}
    return cluster_table(source, out, 3, **options)


class Schedule:
    """Changes the input and runs jobs. `files` and `labelled` are the model."""

    def __init__(self, root, points, file_format, seed, scratch_directory):
        self.root, self.points, self.file_format = root, points, file_format
        self.scratch_directory = scratch_directory
        options = {"use_listings_cache": False} if "://" in root else {"auto_mkdir": True}
        self.store = fsspec.core.url_to_fs(root, **options)[0]
        self.rng, self.counter = random.Random(seed), itertools.count()
        self.files = {}  # Each input's URL and rows.
        self.labelled, self.kill_count, self.fits = {}, 0, []

    def create_url(self):
        name = f"{self.rng.choice(['', 'a/', 'b/'])}{self.rng.random():.8f}"
        return f"{self.root}/data/{name}.{self.file_format}"

    def write(self, url, rows):
        columns = list(rows[0])[:-1] if rows else ["id", "x", "y"]
        if self.file_format == "csv":
            lines = [columns, *([row[name] for name in columns] for row in rows)]
            cells = ([str(cell).replace("None", "") for cell in line] for line in lines)
            content = "".join(",".join(line) + "\n" for line in cells).encode()
        else:
            table = pa.table({name: [row[name] for row in rows] for name in columns})
            content = encode_parquet(table)
        self.store.pipe_file(url, content if rows or self.rng.random() < 0.5 else b"")
        self.files[url] = rows

    def add(self):
        make_value, rows = self.rng.choice(VALUE_MAKERS), []
        value_column = self.rng.choice(["value", "value", "extra"])
        make_offset = self.rng.choice([int, self.rng.random])
        for row_id in itertools.islice(self.counter, self.rng.randint(1, 4)):
            cluster = self.rng.randrange(3)
            x, y = (coordinate + make_offset() for coordinate in CENTRES[cluster])
            x, cluster = (None, -1) if self.rng.random() < 0.2 else (x, cluster)
            rows.append(
                {"id": row_id, "x": x, "y": y, value_column: make_value(row_id), "cluster": cluster}
            )
        empty_urls = [url for url, known_rows in self.files.items() if not known_rows]
        self.write(self.rng.choice([self.create_url(), *empty_urls]), rows)

    def add_empty(self):
        self.write(self.create_url(), [])

    def rename(self, keep_name=False):
        old = self.rng.choice(list(self.files))
        content, new = self.store.cat_file(old), old if keep_name else self.create_url()
        self.store.rm_file(old)
        self.store.pipe_file(new, content)
        self.files[new] = self.files.pop(old)

    def upload_again(self):
        self.rename(keep_name=True)

    def delete(self):
        """Clear a labelled file out of the inbox."""
        urls = [url for url, rows in self.files.items() if rows and rows[0]["id"] in self.labelled]
        if len(urls) > 1:
            self.store.rm_file(url := self.rng.choice(urls))
            del self.files[url]

    def refit(self):
        """Fit for a random date, which may be a backfill. The fit may be killed and repeated."""
        date = datetime.date(2030, 1, 1) + datetime.timedelta(self.rng.randrange(3000))
        out = f"{self.root}/fits/{date}"
        arguments = out, self.root, self.points, self.rng.randrange(99)
        if self.fits and self.rng.random() < 0.4:
            self.kill_count += killed_at(self.rng.randrange(50), run_fit, *arguments)
        if not find_result(out):
            run_fit(*arguments)
        self.fits.append(out)

    def read_rows(self, is_finished):
        """Return the rows of `labels/` by id, without null values."""
        directory = self.scratch_directory / str(next(self.counter)) / "labels"
        directory.mkdir(parents=True)
        for url in self.store.find(f"{self.root}/out/labels"):
            (directory / url.rpartition("/")[2]).write_bytes(self.store.cat_file(url))
        rows = [row for part in directory.iterdir() for row in pq.read_table(part).to_pylist()]
        if is_finished:
            assert len(read_with_every_library(directory.parent)) == len(rows)
        assert len({row["id"] for row in rows}) == len(rows)
        return index_rows(rows)

    def append(self, may_be_killed):
        expected = self.labelled | index_rows(itertools.chain(*self.files.values()))
        arguments = f"{self.root}/out", self.root
        if may_be_killed:
            path_filter, step_count = self.rng.choice(
                [("", 60), ("out/labels/", 2), ("out/model/", 9)]
            )
            step = self.rng.randrange(step_count)
            self.kill_count += killed_at(step, run_append, *arguments, path_filter=path_filter)
            actual = self.read_rows(is_finished=False)
            assert self.labelled.items() <= actual.items() <= expected.items()
            self.labelled = actual
        else:
            summary = run_append(*arguments).summary
            assert self.read_rows(is_finished=True) == expected
            assert summary["appended"]["total_rows"] == len(expected)
            assert find_result(f"{self.root}/fits/*") == max(self.fits)
            self.labelled = expected


def index_rows(rows):
    return {
        row["id"]: {
            name: value for name, value in row.items() if value is not None and name != "distance"
        }
        for row in rows
    }


@pytest.mark.parametrize(
    ("store", "file_format", "seed"),
    [("disk", "csv", 0), ("disk", "parquet", 1), ("s3", "csv", 2), ("s3", "parquet", 3)],
)
def test_rows_and_ids_follow_the_model(models, tmp_path, request, store, file_format, seed):
    root = request.getfixturevalue("s3_bucket") if store == "s3" else str(tmp_path / "root")
    schedule = Schedule(root, models / "points.parquet", file_format, seed, tmp_path)
    schedule.refit()
    schedule.add()
    for night in range(6):
        for step in schedule.rng.choices(STEPS, k=3):
            getattr(schedule, step)()
        schedule.append(may_be_killed=night in (0, 2, 3))
    assert schedule.kill_count > 0
