"""Which files of a directory are data, and why each other one is skipped."""

import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from daskcluster.errors import InputError
from daskcluster.io.tables import list_table_files
from tests.io.reading import encode_parquet, read_all, saved
from tests.io.stores import make_raiser

MANIFEST = json.dumps({"files": ["a"], "owner": "exports"})
BACKUP = "backup or incomplete copy"


def encode_rows(file_format, ids):
    rows = [{"id": row_id, "text": f"row {row_id}"} for row_id in ids]
    if file_format == "parquet":
        return encode_parquet(pa.Table.from_pylist(rows))
    if file_format == "jsonl":
        return "".join(f"{json.dumps(row)}\n" for row in rows).encode()
    return "".join(["id,text\n", *(f"{row['id']},{row['text']}\n" for row in rows)]).encode()


def get_skipped(directory):
    skipped = list_table_files([str(directory)]).skipped
    return {url.removeprefix(f"{directory}/"): reason for url, reason in skipped.items()}


@pytest.mark.parametrize(
    ("file_format", "names"),
    [
        ("parquet", "a.parquet b.parquet.gzip c.parquet.snappy part-0.c000 _0_0.parquet D.PQ 00_0"),
        ("parquet", "000000_0 000001_0 e.dat"),
        ("jsonl", "a.jsonl b.json _c.json D.JSONL e.jsonl.1 f.json.gz part-00000 g.log h.txt"),
        ("jsonl", "a.json metadata.json b_schema.json"),
        ("csv", "a.csv a.csv.1 a.csv.2.gz a.csv-20270107 _b.csv C.CSV.GZ xaa d.dat 000.gz"),
        ("csv", "a.csv metadata.csv"),
    ],
)
@pytest.mark.parametrize("row_count", [1, 3])
def test_every_shard_is_read_whatever_its_name(tmp_path, file_format, names, row_count):
    names = names.split()
    for index, name in enumerate(names):
        content = encode_rows(file_format, range(index * row_count, (index + 1) * row_count))
        saved(tmp_path / name, gzip.compress(content) if name.lower().endswith(".gz") else content)
    saved(tmp_path / "README", "About this export.")
    assert sorted(read_all(tmp_path)["id"].to_pylist()) == list(range(len(names) * row_count))
    assert list(get_skipped(tmp_path)) == ["README"]


@pytest.mark.parametrize("file_format", ["jsonl", "csv", "parquet"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("manifest.json", MANIFEST),
        ("a.meta.json", json.dumps({"id": "a", "rows": 3}, indent=2)),
        ("dataset_info.json", MANIFEST),
        ("manifest.jsonl", '{"url": "a"}\n{"url": "b"}\n'),
        ("MANIFEST.csv", "file,rows\na,3\n"),
        ("manifest", MANIFEST),
        ("_committed_123", MANIFEST),
    ],
)
def test_metadata_is_not_data(tmp_path, file_format, name, content):
    saved(tmp_path / f"a.{file_format}", encode_rows(file_format, range(3)))
    saved(tmp_path / name, content)
    assert read_all(tmp_path).to_pydict().keys() == {"id", "text"}
    assert get_skipped(tmp_path) == {name: "metadata"}


@pytest.mark.parametrize("row_count", [1, 3])
@pytest.mark.parametrize("suffix", ["json", "jsonl"])
def test_a_json_document_with_other_keys_is_metadata(tmp_path, row_count, suffix):
    for name in "ab":
        saved(tmp_path / f"{name}.{suffix}", encode_rows("jsonl", range(row_count)))
    saved(tmp_path / "export-run.json", json.dumps({"log": "long " * 100}, indent=2))
    assert len(read_all(tmp_path)) == 2 * row_count
    assert get_skipped(tmp_path) == {"export-run.json": "metadata"}


def test_an_array_with_other_keys_is_metadata_but_lines_are_data(tmp_path):
    saved(tmp_path / "a.jsonl", encode_rows("jsonl", range(3)))
    saved(tmp_path / "files.json", '[{"url": "a"}, {"url": "b"}]')
    saved(tmp_path / "b.json", '{"other": 1}\n{"other": 2}\n')
    assert get_skipped(tmp_path) == {"files.json": "metadata"}


@pytest.mark.parametrize("name", ["part-00001", "part-1.c000"])
def test_an_unreadable_file_is_an_error_only_if_it_may_be_a_shard(register_store, name):
    store = register_store("gs", {"bucket/a.parquet": b"PAR1", "bucket/secret.key": b"x"})
    for denied in ("secret.key", name):
        store.errors["open", f"bucket/{denied}"] = make_raiser(PermissionError("Forbidden"))
    assert len(list_table_files(["gs://bucket"])) == 1
    store.contents[f"bucket/{name}"] = b"PAR1"
    with pytest.raises(InputError, match=f"Cannot read gs://bucket/{name}"):
        list_table_files(["gs://bucket"])


def test_a_manifest_that_the_shell_expanded_is_not_data(tmp_path):
    data = saved(tmp_path / "a.jsonl", encode_rows("jsonl", range(3)))
    manifest = saved(tmp_path / "manifest.json", MANIFEST)
    assert len(read_all(data, manifest)) == 3
    assert read_all(manifest)["owner"].to_pylist() == ["exports"]


def test_a_large_manifest_does_not_displace_documents(tmp_path):
    for name in ("a.txt", "schema.md"):
        saved(tmp_path / name, "prose")
    saved(tmp_path / "manifest.json", MANIFEST)
    assert read_all(tmp_path)["path"].to_pylist() == ["a.txt", "schema.md"]


def test_each_skipped_file_has_a_reason(tmp_path):
    content = encode_rows("parquet", [0])
    expected = {
        ".a.parquet.crc": "hidden",
        "_SUCCESS": "metadata",
        "a.parquet.bak": BACKUP,
        "a.parquet.old.2": BACKUP,
        "b.parquet._COPYING_": BACKUP,
        "a.parquet.zip": "unknown format",
        "plot.png": "unknown format",
        "README.md": "not Parquet, the format of the data",
    }
    for name, reason in expected.items():
        saved(tmp_path / name, content if reason == BACKUP else "other")
    saved(tmp_path / "a.parquet", content)
    saved(tmp_path / "_temporary/0/a.parquet", content)
    assert len(read_all(tmp_path)) == 1
    assert get_skipped(tmp_path) == expected | {"_temporary/": "directory whose name starts with _"}


@pytest.mark.parametrize("other_name", ["a.csv", "README.md"])
@pytest.mark.parametrize("name", ["b.csv.zip", "b.csv.snappy", "b.csv.gz.1", "b.csv.ab"])
def test_data_that_cannot_be_decoded_is_refused(tmp_path, name, other_name):
    saved(tmp_path / other_name, encode_rows("csv", [0]))
    saved(tmp_path / name, b"\x1f\x00")
    with pytest.raises(InputError, match=f"{name} is named as CSV data"):
        list_table_files([str(tmp_path)])


def test_a_file_that_is_also_named_directly_is_read(tmp_path):
    saved(tmp_path / "a.csv", encode_rows("csv", [0]))
    hidden = saved(tmp_path / ".b.csv", encode_rows("csv", [1]))
    listing = list_table_files([str(tmp_path), str(hidden)])
    assert (len(listing), listing.skipped) == (2, {})


def test_nested_results_give_only_their_labels(tmp_path):
    for name in ("_SUCCESS", "summary.json", "clusters.parquet", "labels/part-0.parquet"):
        saved(tmp_path / "monday" / name, encode_rows("parquet", [0]))
    for pattern in ("", "**/*.parquet", "monday/**/*.parquet", "monday/*", "*/**"):
        assert len(read_all(tmp_path / pattern)) == 1
    assert len(read_all(*tmp_path.glob("**/*.parquet"))) == 1
    assert list_table_files([f"{tmp_path}/*/clusters.parquet"])[0].url.endswith("clusters.parquet")


@pytest.mark.parametrize("file_format", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("suffix", [".save", ".new", ".3fA9c1Bd", "_save", ".new.2"])
def test_a_copy_of_another_input_is_skipped(tmp_path, file_format, suffix):
    for name in (f"a.{file_format}", f"a.{file_format}{suffix}", f"b.{file_format}{suffix}"):
        saved(tmp_path / name, encode_rows(file_format, range(3)))
    assert len(read_all(tmp_path)) == 6
    assert get_skipped(tmp_path) == {f"a.{file_format}{suffix}": BACKUP}


def test_numbered_shards_and_hive_inserts_are_not_copies(tmp_path):
    for name in ("a.dat", "a.dat.1", "000000_0", "000000_0_copy_1"):
        saved(tmp_path / name, encode_rows("parquet", [0]))
    assert len(read_all(tmp_path)) == 4


@pytest.mark.parametrize(
    ("file_format", "name", "content"),
    [
        ("jsonl", "manifest.json", '{"id": "key", "text": "body", "rows": 3}'),
        ("jsonl", "stats.json", '{"id": 3, "text": 3, "rows": 3}'),
        ("jsonl", "run.json", '{"id": 1, "text": "", "rows": 3, "files": [], "version": 1}'),
        ("jsonl", "manifest-files.json", '{"itemCount": 1}\n{"itemCount": 2}\n'),
        ("csv", "data_dictionary.csv", "column,description\nid,key\ntext,body\n"),
        ("csv", "column_descriptions.csv", "name,type\nid,int\n"),
        ("csv", "a-manifest.csv", "s3://bucket/a.csv\ns3://bucket/b.csv\n"),
        ("parquet", "a-manifest.csv", "s3://bucket/a.parquet\n"),
    ],
)
def test_a_description_of_the_data_is_metadata(tmp_path, file_format, name, content):
    saved(tmp_path / f"a.{file_format}", encode_rows(file_format, range(9)))
    saved(tmp_path / name, content)
    assert get_skipped(tmp_path) == {name: "metadata"}


@pytest.mark.parametrize(
    ("file_format", "name", "content"),
    [
        ("csv", "player_stats.csv", "id,score,team\n1,2,a\n"),
        ("csv", "player_stats.csv", "score,team\n" + "2,a\n" * 99),
        ("jsonl", "b.json", '{"id": 1, "text": "a", "score": 2}'),
        ("jsonl", "b.json", '{"id": 1}'),
        ("jsonl", "b.json", json.dumps([{"id": 1, "text": "", "a": 1, "b": 2, "c": 3}] * 2)),
    ],
)
def test_data_with_different_columns_is_not_metadata(tmp_path, file_format, name, content):
    saved(tmp_path / f"a.{file_format}", encode_rows(file_format, range(9)))
    saved(tmp_path / name, content)
    assert get_skipped(tmp_path) == {}


def test_a_file_with_no_rows_does_not_decide_types(tmp_path):
    saved(tmp_path / "b.parquet", encode_rows("parquet", [0]))
    empty = pa.schema([("id", pa.string()), ("extra", pa.int8())]).empty_table()
    pq.write_table(empty, tmp_path / "a.parquet")
    assert read_all(tmp_path).to_pylist() == [{"extra": None, "id": 0, "text": "row 0"}]
