import gzip
import itertools
import json

import numpy as np
import pyarrow as pa
import pytest

from daskcluster.errors import InputError, RunError
from daskcluster.io import locks
from daskcluster.io.latest import find_result
from daskcluster.io.publish import publishing, read_bytes
from daskcluster.io.storage import files_under, write_bytes
from daskcluster.io.store import load_state
from daskcluster.io.tables import open_table
from daskcluster.io.writing import write_parquet, write_tables
from tests.io.crashes import append, killed_at, publish, save
from tests.io.reading import read_all
from tests.s3_server import ACCESS_KEY, SECRET_KEY


@pytest.fixture(params=["s3", "memory"])
def prefix(request, tmp_path):
    if request.param == "s3":
        return request.getfixturevalue("s3_bucket")
    return f"memory://{tmp_path.name}"


def test_folders_globs_and_formats(prefix):
    for day in ("10", "007"):
        write_parquet(pa.table({"x": [int(day)]}), f"{prefix}/data/day={day}/a.parquet")
    write_bytes(f"{prefix}/data/_SUCCESS", b"")
    write_bytes(f"{prefix}/a.csv.gz", gzip.compress(b"x\n1\n"))
    for location in ("data", "data/", "data/*/*.parquet"):
        assert read_all(f"{prefix}/{location}").to_pydict() == {"x": [7, 10], "day": ["007", "10"]}
    assert read_all(f"{prefix}/a.csv.gz").to_pydict() == {"x": [1]}
    with pytest.raises(InputError, match="does not exist"):
        read_all(f"{prefix}/dat")


def test_a_changed_object_is_an_error(prefix):
    write_parquet(pa.table({"x": [1]}), f"{prefix}/a.parquet")
    (piece,) = open_table([prefix]).pieces
    write_parquet(pa.table({"x": [2]}), f"{prefix}/a.parquet")
    with pytest.raises(InputError, match="changed during the run"):
        piece.read()


def test_a_write_that_fails_leaves_no_object(s3_bucket):
    def tables():
        yield pa.table({"x": np.arange(10)})
        raise InputError("the second table is bad")

    with pytest.raises(InputError, match="second table"):
        write_tables(tables, f"{s3_bucket}/a.parquet")
    assert files_under(s3_bucket) == []


def test_publishing(prefix, monkeypatch):
    monkeypatch.setattr(locks, "HEARTBEAT_SECONDS", 0.2)
    publish(f"{prefix}/night-1", ["summary.json"], "1")
    with publishing(f"{prefix}/night-2", inputs=[], overwrite=False) as stage:
        save(stage.url("model"), 2)
        save(stage.checkpoint_url, 1)
        assert find_result(f"{prefix}/night-*").endswith("night-1")
        with pytest.raises(InputError, match="Another run"):
            publish(f"{prefix}/night-2", [], "")
    assert load_state(f"{find_result(f'{prefix}/night-*')}/model")["value"] == 2
    assert {name.split("/")[0] for name in files_under(stage.out)} == {"_SUCCESS", "model"}
    write_bytes(f"{prefix}/mine/notes", b"")
    before = files_under(prefix)
    for name, cause in (("night-1", "dated output"), ("mine", "not part of a result")):
        with pytest.raises(InputError, match=cause):
            publish(f"{prefix}/{name}", ["summary.json"], "again")
    assert files_under(prefix) == before


def test_a_silent_run_on_another_host_loses_its_lock(s3_bucket, monkeypatch):
    monkeypatch.setattr(locks, "HEARTBEAT_SECONDS", 0.02)
    holder = json.dumps({"host": "another", "pid": 1, "run": "another"}).encode()
    write_bytes(f"{s3_bucket}/a/_unfinished/lock-1", holder)
    publish(f"{s3_bucket}/a", ["summary.json"], "")
    assert files_under(f"{s3_bucket}/a") == ["_SUCCESS", "summary.json"]
    with (
        pytest.raises(RunError, match="lost its lock"),
        publishing(f"{s3_bucket}/b", inputs=[], overwrite=False),
    ):
        write_bytes(f"{s3_bucket}/b/_unfinished/lock-2", holder)
    assert find_result(f"{s3_bucket}/b") is None


def test_credentials_in_a_url_are_used_and_never_shown(s3_bucket):
    write_parquet(pa.table({"x": [1]}), f"{s3_bucket}/a.parquet")
    source = open_table([s3_bucket.replace("://", f"://{ACCESS_KEY}:{SECRET_KEY}@")])
    assert source.head(None, 1).to_pydict() == {"x": [1]}
    assert SECRET_KEY not in repr(source)
    with pytest.raises(InputError, match="credentials") as raised:
        open_table([s3_bucket.replace("://", f"://{ACCESS_KEY}:mis/typed@")])
    assert "typed" not in str(raised.value)


def test_a_kill_at_any_step_of_publishing(s3_bucket):
    for step in itertools.count():
        out = f"{s3_bucket}/{step}"
        if not killed_at(step, publish, out, ["labels/0", "labels/1"], "killed"):
            break
        if find_result(out):
            assert [read_bytes(f"{out}/labels/{part}") for part in "01"] == [b"killed"] * 2
        else:
            publish(out, ["labels/0"], "rerun")
            assert files_under(out) == ["_SUCCESS", "labels/0"]
    assert step > 5


def test_a_kill_at_any_step_of_appending(s3_bucket):
    write_parquet(pa.table({"id": range(100)}), f"{s3_bucket}/data/mon.parquet")
    write_parquet(pa.table({"id": [100]}), f"{s3_bucket}/data/tue.parquet")
    for step in itertools.count():
        out = f"{s3_bucket}/{step}"
        if not killed_at(step, append, out, f"{s3_bucket}/data"):
            break
        if find_result(out):
            assert len(files_under(f"{out}/labels")) == 2
        append(out, f"{s3_bucket}/data")
        assert read_all(f"{out}/labels")["id"].to_pylist() == list(range(101))
        assert find_result(out)
    assert step > 8
