import itertools
import os
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from daskcluster.errors import InputError
from daskcluster.io.append import appending
from daskcluster.io.latest import find_result
from daskcluster.io.store import load_state
from daskcluster.io.tables import list_table_files
from tests.io.crashes import append, killed_at, publish, save
from tests.io.reading import saved


def add_day(folder, name, ids):
    return saved(folder / name, "id\n" + "".join(f"{value}\n" for value in ids))


def labelled(out):
    return sorted(pq.read_table(out / "labels")["id"].to_pylist())


def test_each_file_is_labelled_once_into_one_part(tmp_path):
    data, out = tmp_path / "a/data", tmp_path / "a/out"
    add_day(data, "mon/_part=1.csv", range(200))
    append(str(out), str(data))
    add_day(data, "tue/_part=1.csv", range(200, 210))
    log = append(str(out), str(data))
    assert [file.relative for file in log.new_files] == ["tue/_part=1.csv"]
    assert log.read("summary.json") == b"{}"
    assert [name[:10] for name in sorted(os.listdir(out / "labels"))] == [
        "mon-_part-",
        "tue-_part-",
    ]
    moved = (tmp_path / "a").rename(tmp_path / "b")
    log = append(str(moved / "out"), str(moved / "data"))
    assert (len(log.new_files), len(log.seen_files), log.earlier_rows) == (0, 2, 210)
    assert labelled(moved / "out") == list(range(210))
    assert find_result(str(moved / "out"))


def test_a_changed_file_is_named_and_can_be_labelled_again(tmp_path):
    data, out = tmp_path / "data", tmp_path / "out"
    add_day(data, "mon.csv", [1])
    append(str(out), str(data))
    add_day(data, "mon.csv", [1, 2])
    with pytest.raises(InputError, match=r"changed.*mon\.csv \(labelled in labels/mon-"):
        append(str(out), str(data))
    next((out / "labels").iterdir()).unlink()
    append(str(out), str(data))
    assert labelled(out) == [1, 2]


def test_all_parts_keep_one_schema(tmp_path):
    data, out = tmp_path / "data", tmp_path / "out"
    for name, value in (("mon.csv", "007"), ("tue.csv", "8")):
        add_day(data, name, [value])
        append(str(out), str(data))
    assert len({pq.read_schema(part).types[0] for part in (out / "labels").iterdir()}) == 1
    saved(data / "wed.csv", "id,extra\n9,x\n")
    append(str(out), str(data))
    assert pq.read_table(out / "labels").to_pydict() == {
        "id": ["007", "8", "9"],
        "extra": [None, None, "x"],
    }


def test_a_dry_run_writes_nothing(tmp_path):
    files = list_table_files([str(add_day(tmp_path, "mon.csv", [1]))])
    with appending(str(tmp_path / "out"), files, dry_run=True) as log:
        assert log.new_files == files
        assert os.listdir(tmp_path) == ["mon.csv"]
    assert os.listdir(tmp_path) == ["mon.csv"]


def test_a_new_model_replaces_the_old_and_spares_other_files(tmp_path):
    data, out = tmp_path / "data", tmp_path / "out"
    add_day(data, "mon.csv", [1])
    append(str(out), str(data))
    saved(out / "notes.json", "mine")
    for value in (1, 2):
        with appending(str(out), list_table_files([str(data)])) as log:
            save(log.url("model"), value)
    assert load_state(str(out / "model"))["value"] == 2
    assert len(os.listdir(out / "model")) == 3
    assert sorted(os.listdir(out)) == ["_SUCCESS", "labels", "model", "notes.json"]


def test_other_folders_are_refused(tmp_path):
    add_day(tmp_path / "data", "mon.csv", [1])
    publish(str(tmp_path / "result"), ["labels/part-00000.parquet"], "")
    saved(tmp_path / "mine/summary.json", "mine")
    for name in ("result", "mine"):
        with pytest.raises(InputError, match="did not write"):
            append(str(tmp_path / name), str(tmp_path / "data"))


def test_a_kill_at_any_step_loses_and_doubles_nothing(tmp_path):
    data, out = tmp_path / "data", tmp_path / "out"
    pq.write_table(pa.table({"id": range(100)}), saved(data / "mon.parquet", ""))
    pq.write_table(pa.table({"id": [100]}), data / "tue.parquet")
    seen = set()
    for step in itertools.count():
        if not killed_at(step, append, str(out), str(data)):
            break
        rows = len(labelled(out)) if any(out.glob("labels/*")) else 0
        seen.add((rows, (out / "_SUCCESS").exists()))
        append(str(out), str(data))
        assert labelled(out) == list(range(101))
        assert find_result(str(out))
        shutil.rmtree(out)
    assert seen == {(0, False), (100, False), (101, False), (101, True)}
