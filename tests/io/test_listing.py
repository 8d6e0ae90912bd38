"""Directory listings and globs, on disk and on remote stores."""

import errno
import glob
import random
import re
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest

from daskcluster.errors import InputError, RunError
from daskcluster.io.latest import find_result
from daskcluster.io.locations import list_files, matches_of
from daskcluster.io.storage import filesystem
from daskcluster.io.tables import list_table_files
from tests.http_server import serve_http
from tests.io.reading import read_all, saved
from tests.io.stores import deny_listing, make_raiser

DAYS = {f"bucket/data/day{day}/part.csv": b"x,y\n1,2\n" for day in range(3)}
PATTERNS = ["", "/*", "/*/*.csv", "/day*/p*", "/**", "/**/*.csv"]


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_local_directory_that_cannot_be_listed_is_named(tmp_path, monkeypatch, pattern):
    for name, content in DAYS.items():
        saved(tmp_path / name, content)
    deny_listing(monkeypatch, tmp_path / "bucket/data/day1")
    with pytest.raises(InputError, match=r"Cannot list \S+/day1: Permission denied"):
        list_files([f"{tmp_path}/bucket/data{pattern}"], None)


@pytest.mark.parametrize("pattern", [*PATTERNS, "/*/part.csv"])
@pytest.mark.parametrize(
    ("error", "expected_type"),
    [(PermissionError("Forbidden"), InputError), (OSError(errno.EBUSY, "Slow down"), RunError)],
)
def test_a_remote_directory_that_cannot_be_listed_is_named(
    register_store, pattern, error, expected_type
):
    store = register_store("scripted", DAYS)
    assert len(list_files([f"scripted://bucket/data{pattern}"], None)) == 3
    store.errors["ls", "bucket/data/day1"] = make_raiser(error)
    with pytest.raises(expected_type, match="Cannot list scripted://bucket/data/day1: "):
        list_files([f"scripted://bucket/data{pattern}"], None)


def test_a_glob_of_results_fails_with_its_listing(tmp_path, monkeypatch):
    saved(tmp_path / "2027/monday/_SUCCESS", "")
    deny_listing(monkeypatch, tmp_path / "2027")
    with pytest.raises(InputError, match=r"Cannot list \S+/2027"):
        find_result(f"{tmp_path}/*/*")


@pytest.mark.parametrize("name", ["_temporary", ".snapshot", "lost+found"])
@pytest.mark.parametrize("pattern", ["", "/*/*.csv", "/**/*.csv"])
def test_a_skipped_directory_is_not_listed(tmp_path, monkeypatch, name, pattern):
    saved(tmp_path / "day/a.csv", "")
    saved(tmp_path / name / "b.csv", "")
    deny_listing(monkeypatch, tmp_path / name)
    listing = list_files([f"{tmp_path}{pattern}"], None)
    assert [file.relative for file in listing] == ["day/a.csv"]
    assert list(listing.skipped) == [f"{tmp_path}/{name}/"]


@pytest.mark.parametrize("pattern", ["", "/*", "/*/a.csv", "/**/*.csv"])
def test_a_broken_link_is_an_error(tmp_path, pattern):
    saved(tmp_path / "day1/a.csv", "")
    (tmp_path / "day2").symlink_to(tmp_path / "unmounted")
    with pytest.raises(InputError, match="day2 is a symbolic link"):
        list_files([f"{tmp_path}{pattern}"], None)


@pytest.mark.parametrize("scheme", ["local", "scripted", "gs"])
def test_globs_match_as_in_the_standard_library(tmp_path, register_store, scheme):
    generator = random.Random(0)
    directories = ["a", "ab", "b1", "k=1", ".h"]
    names = {
        "/".join([*generator.choices(directories, k=generator.randrange(4)), name])
        for name in ["a.csv", "b1.csv", "c.txt", ".h.csv"] * 20
    }
    for name in names:
        saved(tmp_path / name, "")
    root = str(tmp_path)
    if scheme != "local":
        register_store(scheme, {f"bucket/data/{name}": b"" for name in names})
        root = f"{scheme}://bucket/data"
    for _ in range(150):
        parts = generator.choices(["*", "**", "a*", "?1", "[ab]", "a"], k=generator.randrange(3))
        pattern = "/".join([*parts, generator.choice(["*", "*.csv", "a*", "a.csv", "b?.csv"])])
        expected = glob.glob(pattern, root_dir=tmp_path, recursive=True)
        assert set(matches_of(f"{root}/{pattern}")) == {f"{root}/{name}" for name in expected}


def test_a_recursive_glob_ends_at_a_cycle_of_links(tmp_path):
    saved(tmp_path / "day/a.csv", "")
    (tmp_path / "day/loop").symlink_to(tmp_path)
    assert [file.relative for file in list_files([f"{tmp_path}/**/*.csv"], None)] == ["day/a.csv"]


@pytest.mark.parametrize("pattern", ["", "/*/*.csv", "/day?/part.csv"])
def test_azure_urls_keep_their_container_and_account(register_store, pattern):
    register_store("abfss", DAYS)
    root = "abfss://bucket@account.dfs.core.windows.net/data"
    expected = [f"{root}/day{day}/part.csv" for day in range(3)]
    assert list(map(str, list_table_files([root + pattern]))) == expected
    assert read_all(root + pattern)["x"].to_pylist() == [1, 1, 1]


def test_a_hugging_face_file_of_the_same_size_has_another_fingerprint(register_store):
    store = register_store("hf", {"datasets/a.csv": b"x\n1\n"})
    store.versions["datasets/a.csv"] = {"blob_id": "first"}
    (file,) = list_files(["hf://datasets"], None)
    assert file.reading(lambda: "unchanged") == "unchanged"
    store.versions["datasets/a.csv"] = {"blob_id": "second"}
    with pytest.raises(InputError, match="changed during the run"):
        file.reading(lambda: None)


@pytest.mark.parametrize("pattern", ["", "/**/*.csv", "/part-*"])
def test_requests_do_not_grow_with_the_file_count(register_store, pattern):
    request_counts = []
    for file_count in (50, 500):
        contents = {f"bucket/data/part-{index}.csv": b"x\n1\n" for index in range(file_count)}
        contents |= {f"bucket/data/part-{index}.jpg": b"\xff" for index in range(file_count)}
        store = register_store("gs", contents)
        assert len(list_table_files([f"gs://bucket/data{pattern}"])) == file_count
        request_counts.append(len(store.calls))
    assert request_counts[1] <= request_counts[0] + 4 < 60


def test_an_error_shows_no_password_with_a_wildcard_character(register_store):
    register_store("scripted", {})
    with pytest.raises(InputError, match=re.escape("scripted://***@host/a does not exist")):
        list_files(["scripted://me:se*cret@host/a"], None)


def test_globs_and_table_logs_on_an_s3_server(s3_bucket):
    store, root = filesystem(s3_bucket)
    names = [f"table/day={day}/part-{index}.parquet" for day in range(2) for index in range(2)]
    store.pipe({f"{root}/{name}": b"PAR1" for name in [*names, "table/_temporary/0/a.parquet"]})
    locations = {"table": 4, "t*/*/part-0.parquet": 2, "**/*.parquet": 4, "table/day=1/p*": 2}
    for location, expected_count in locations.items():
        assert len(list_table_files([f"{s3_bucket}/{location}"])) == expected_count
    assert matches_of(f"{s3_bucket}/table/day=?") == [f"{s3_bucket}/table/day={d}" for d in "01"]
    assert matches_of(f"{s3_bucket}/absent/*") == matches_of(f"{s3_bucket}/absent/a*") == []
    store.pipe_file(f"{root}/table/metadata/v1.metadata.json", b"{}")
    for location in [*locations, names[0]]:
        with pytest.raises(InputError, match="table is an Iceberg table"):
            list_table_files([f"{s3_bucket}/{location}"])


def test_a_glob_over_http_follows_index_pages_and_reports_a_denial(tmp_path):
    denied_paths = set()

    class Handler(SimpleHTTPRequestHandler):
        def send_head(self):
            if self.path.rstrip("/") in denied_paths:
                return self.send_error(403)
            return super().send_head()

    for name, content in DAYS.items():
        saved(tmp_path / name, content)
    with serve_http(partial(Handler, directory=tmp_path)) as address:
        pattern = f"http://{address}/bucket/data/*/*.csv"
        assert [file.size for file in list_table_files([pattern])] == [8, 8, 8]
        denied_paths.add("/bucket/data/day1")
        with pytest.raises(InputError, match=r"Cannot list \S+/day1: 403.*credentials"):
            list_table_files([pattern])
