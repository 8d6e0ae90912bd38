"""Files of Delta, Iceberg and Hudi tables and of Spark sinks are refused, however named."""

import errno

import pytest

from daskcluster.errors import InputError, RunError
from daskcluster.io.tables import list_table_files, open_parts
from tests.io.reading import saved
from tests.io.stores import make_raiser
from tests.io.test_file_selection import encode_rows

DATA = "lake/table/data/day=1/part-0.parquet"
LOGS = {
    "Delta": "_delta_log/00000000000000000000.json",
    "Iceberg": "metadata/00001-5f2c.metadata.json",
    "Hudi": ".hoodie/hoodie.properties",
    "Spark": "_spark_metadata/0",
}
INPUTS = [
    *("lake", "lake/table", "lake/table/data", "lake/table/data/day=1", DATA),
    *("lake/**/*.parquet", "lake/*/data/*/part-*", "lake/t*/data/day=1/part-0.parquet"),
    *("lake/table/d*", "lake/table/data/day=1/*.parquet"),
]


@pytest.mark.parametrize("scheme", ["local", "scripted", "gs"])
@pytest.mark.parametrize("name", LOGS)
def test_each_way_into_a_table_is_refused(tmp_path, register_store, scheme, name):
    contents = {DATA: b"PAR1", f"lake/table/{LOGS[name]}": b"{}"}
    root = f"{tmp_path}/" if scheme == "local" else f"{scheme}://"
    if scheme == "local":
        for path, content in contents.items():
            saved(tmp_path / path, content)
    else:
        register_store(scheme, contents)
    for location in INPUTS:
        with pytest.raises(InputError, match=f"lake/table is an? {name}.*Export the live rows"):
            list_table_files([root + location])


@pytest.mark.parametrize("target", ["lake/table/data", DATA])
def test_a_link_into_a_table_is_refused(tmp_path, target):
    saved(tmp_path / DATA, b"PAR1")
    saved(tmp_path / "lake/table" / LOGS["Delta"], "")
    (tmp_path / "current").symlink_to(tmp_path / target)
    with pytest.raises(InputError, match="Delta"):
        list_table_files([str(tmp_path / "current")])


@pytest.mark.parametrize(
    "name",
    [
        "019a3b2c-7f1e-7abc-8def-0123456789ab.metadata.json",
        "f19a3b2c-7f1e-7abc-8def-0123456789ab.gz.metadata.json",
        "v3.metadata.json",
        "snap-123-1-f19a3b2c.avro",
    ],
)
def test_iceberg_is_detected_under_each_naming_scheme(tmp_path, name):
    saved(tmp_path / "data/a.parquet", b"PAR1")
    saved(tmp_path / "metadata" / name, "{}")
    with pytest.raises(InputError, match="Iceberg"):
        list_table_files([str(tmp_path / "data")])


def test_iceberg_metadata_of_any_stem_is_detected_by_content(tmp_path):
    saved(tmp_path / "data/a.parquet", b"PAR1")
    saved(tmp_path / "metadata/table.metadata.json", '{"format-version": 2, "snapshots": []}')
    with pytest.raises(InputError, match="Iceberg"):
        list_table_files([str(tmp_path)])


def test_a_spark_sink_of_json_is_refused(tmp_path):
    saved(tmp_path / "part-0.json", '{"x": 1}')
    saved(tmp_path / LOGS["Spark"], "v1")
    with pytest.raises(InputError, match="Spark"):
        list_table_files([f"{tmp_path}/*.json"])


def test_files_that_no_log_covers_are_read(tmp_path):
    saved(tmp_path / "delta" / LOGS["Delta"], "")
    saved(tmp_path / "metadata/customers.metadata.json", "{}")
    for name in ("delta/export.csv", "plain/a.parquet"):
        assert len(list_table_files([str(saved(tmp_path / name, "x"))])) == 1
    saved(tmp_path / "delta/result/labels/a.parquet", encode_rows("parquet", [0]))
    assert open_parts([f"{tmp_path}/delta/result/labels"]).rows == 1


@pytest.mark.parametrize(
    ("scheme", "request_key"), [("gs", ("find", "lake")), ("scripted", ("info", "lake/.hoodie"))]
)
def test_a_forbidden_ancestor_is_ignored_but_an_outage_is_not(register_store, scheme, request_key):
    store = register_store(scheme, {DATA: b"PAR1"})
    store.errors[request_key] = make_raiser(PermissionError("Forbidden"))
    assert len(list_table_files([f"{scheme}://lake/table/data"])) == 1
    store.errors[request_key] = make_raiser(OSError(errno.EBUSY, "Slow down"))
    with pytest.raises(RunError, match=f"Cannot list {scheme}://lake: "):
        list_table_files([f"{scheme}://lake/table/data"])


def test_probes_do_not_grow_with_the_partition_count(register_store):
    paths = [f"lake/table/day={day}/part.parquet" for day in range(50)]
    store = register_store("gs", dict.fromkeys(paths, b"PAR1"))
    assert len(list_table_files([f"gs://{path}" for path in paths])) == 50
    assert len(store.calls) <= 50 + 3 * 3
