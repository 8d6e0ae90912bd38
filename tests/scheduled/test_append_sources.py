"""--append tells a moved file from another one with equal content, on disks, S3 and HTTP."""

import os
import re
import shutil
from types import SimpleNamespace

import fsspec
import pytest

from daskcluster.errors import InputError
from daskcluster.io.append import appending
from daskcluster.io.storage import write_bytes
from daskcluster.io.tables import list_table_files
from tests.http_server import make_range_handler, serve_http
from tests.io.crashes import append
from tests.io.reading import saved
from tests.io.stores import deny_listing
from tests.scheduled.readers import append_and_read_ids

ONE_ROW, TWO_ROWS = "id\n1\n", "id\n1\n2\n"


@pytest.mark.parametrize("store", ["disk", "s3"])
@pytest.mark.parametrize("pattern", ["", "/*/*.csv", "/inbox/a.csv"])
def test_a_rename_needs_the_old_file_to_be_gone(tmp_path, request, store, pattern):
    root = request.getfixturevalue("s3_bucket") if store == "s3" else tmp_path / "data"
    options = {"use_listings_cache": False} if store == "s3" else {"auto_mkdir": True}
    filesystem = fsspec.core.url_to_fs(str(root), **options)[0]
    for day, expected in [(1, [1]), (2, [1, 1]), (3, [1, 1])]:
        filesystem.pipe_file(f"{root}/{day}/inbox/a.csv", ONE_ROW.encode())
        if day == 3:
            filesystem.rm_file(f"{root}/1/inbox/a.csv")
        assert append_and_read_ids(tmp_path, f"{root}/{day}{pattern}") == expected


def test_an_equal_etag_is_no_rename_for_a_part_without_a_record(tmp_path, s3_bucket):
    for name, expected in [("1/a.csv", [1]), ("2/b.csv", [1, 1])]:
        write_bytes(f"{s3_bucket}/{name}", ONE_ROW.encode())
        assert append_and_read_ids(tmp_path, f"{s3_bucket}/{name}") == expected
        (tmp_path / "out/_SUCCESS").unlink()


def test_the_output_and_the_inputs_can_move_together(tmp_path):
    before, after = tmp_path / "before", tmp_path / "after"
    append_and_read_ids(before, saved(before / "1/a.csv", ONE_ROW).parent)
    before.rename(after)
    assert append_and_read_ids(after, saved(after / "2/b.csv", ONE_ROW).parent) == [1, 1]


def test_a_failed_listing_does_not_imply_a_rename(tmp_path, monkeypatch):
    append_and_read_ids(tmp_path, saved(tmp_path / "1/a.csv", ONE_ROW).parent)
    deny_listing(monkeypatch, tmp_path / "1")
    assert append_and_read_ids(tmp_path, saved(tmp_path / "2/b.csv", ONE_ROW).parent) == [1, 1]


def test_the_record_has_no_name_below_the_input_directory(tmp_path):
    append_and_read_ids(tmp_path, saved(tmp_path / "data/a.csv", TWO_ROWS).parent)
    os.renames(tmp_path / "data/a.csv", tmp_path / "data/user=private/private.csv")
    assert append_and_read_ids(tmp_path, tmp_path / "data") == [1, 2]
    assert "private" not in (tmp_path / "out/_SUCCESS").read_text()


@pytest.mark.parametrize("has_record", [True, False])
def test_a_copy_in_another_input_does_not_free_the_original_path(tmp_path, has_record):
    append_and_read_ids(tmp_path, saved(tmp_path / "1/a.csv", TWO_ROWS).parent)
    if not has_record:
        (tmp_path / "out/_SUCCESS").unlink()
    assert append_and_read_ids(tmp_path, saved(tmp_path / "2/a.csv", TWO_ROWS).parent) == [1, 2]
    append_and_read_ids(tmp_path, tmp_path / "2")
    with pytest.raises(InputError, match=r"changed.*1/a\.csv"):
        append_and_read_ids(tmp_path, saved(tmp_path / "1/a.csv", f"{TWO_ROWS}3\n").parent)


def test_deleting_the_original_after_a_copy_frees_its_path(tmp_path):
    original = saved(tmp_path / "data/a.csv", TWO_ROWS)
    for change in (str, lambda path: shutil.copy(path, path.with_name("b.csv")), os.remove):
        change(original)
        assert append_and_read_ids(tmp_path, original.parent) == [1, 2]
    assert append_and_read_ids(tmp_path, saved(original, "id\n3\n").parent) == [1, 2, 3]


def test_a_move_to_another_partition_is_a_rename(tmp_path):
    data = tmp_path / "data"
    saved(data / "state=new/a.csv", TWO_ROWS)
    append_and_read_ids(tmp_path, data)
    os.renames(data / "state=new/a.csv", data / "state=done/a.csv")
    log = append(str(tmp_path / "out"), str(data))
    assert [file.relative for file in log.duplicates] == ["state=done/a.csv"]
    assert append_and_read_ids(tmp_path, data) == [1, 2]


@pytest.fixture
def server():
    """Serves /export.csv, whose content is `contents[day]` for the query's `day`."""
    contents = {1: ONE_ROW, 2: "id\n2\n"}

    def get_content(path):
        day = re.search(r"export\.csv\?.*?(?:day|key)=(\d)", path)
        return contents[int(day[1])].encode() if day else None

    with serve_http(make_range_handler(get_content)) as address:
        yield SimpleNamespace(url=f"http://{address}/export.csv", contents=contents)


@pytest.mark.parametrize("query", ["day={}", "key={}", "day={}&sig=SECRET", "token=SECRET&day={}"])
def test_urls_that_differ_in_their_query_are_separate_inputs(tmp_path, server, query):
    urls = [f"{server.url}?{query.format(day)}" for day in (1, 2)]
    with appending(str(tmp_path / "out"), list_table_files(urls), dry_run=True) as log:
        assert len(log.new_files) == 2
    assert [append_and_read_ids(tmp_path, url) for url in urls] == [[1], [1, 2]]


@pytest.mark.parametrize(
    ("query", "is_change_refused"),
    [
        ("X-Amz-Date={0}&X-Amz-Signature=SECRET{0}", True),
        ("sv=1&se={0}&sig=SECRET{0}", True),
        ("ts={0}&token=SECRET{0}", False),
    ],
)
def test_a_new_signature_is_not_a_new_input(tmp_path, server, query, is_change_refused):
    urls = [f"{server.url}?day=1&{query.format(run_index)}" for run_index in range(4)]
    assert [append_and_read_ids(tmp_path, url) for url in urls[:3]] == [[1]] * 3
    assert "SECRET" not in (tmp_path / "out/_SUCCESS").read_text()
    if is_change_refused:
        server.contents[1] = TWO_ROWS
        with pytest.raises(InputError, match="changed after"):
            append_and_read_ids(tmp_path, urls[3])
