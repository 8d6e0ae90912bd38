import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest


@pytest.fixture
def refused(command, tmp_path):
    def run(*words):
        before = sorted(tmp_path.rglob("*"))
        status, stdout, stderr = command(*words, "--quiet")
        assert (status, stdout) == (2, "")
        assert "Traceback" not in stderr
        assert sorted(tmp_path.rglob("*")) == before
        return " ".join(stderr.split())

    return run


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "how many clusters"),
        ("-k 0", "whole number from 1"),
        ("-k 12..2", "rising range"),
        ("-k 901", "more than the 900"),
        ("-k 9999999", "limit is 100,000"),
        ("-k 6 --fit-sample 5", "--fit-sample"),
        ("-k 6 --column txet", "Did you mean 'text'"),
        ("-k 6 --column id", "not text"),
        ("-k 6 --truth topik", "Did you mean 'topic'"),
        ("-k 6 --keep id,nope", "no column 'nope'"),
        ("-k 6 --language klingon", "klingon"),
        ("-k 6 --stop-words missing.txt", "missing.txt"),
        ("-k 6 --min-df 5000", "min"),
        ("-k 6 --min-df few", "count such as 5"),
        ("-k 6 --workers 0", "workers cannot be"),
        ("-k 6 --previous nowhere", "no finished result"),
        ("-k 6 --max-drift 0.1", "--previous"),
        ("--cut-distance 1", "--method"),
        ("-k 6 --cut-distance 1 --method ward", "only one"),
    ],
)
def test_bad_flags(refused, inbox, tmp_path, flags, message):
    assert message in refused("text", inbox, "-o", tmp_path / "out", *flags.split())


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"text": [None, "", "the of"]}, "stop word"),
        ({"text": pa.array([], pa.string())}, "no rows"),
        ({"x": [1, 2]}, "daskcluster table"),
        ({"ask": ["why is it", "how is it"], "reply": ["so it is", "by a b c"]}, "'ask', 'reply'"),
    ],
)
def test_bad_tables(refused, tmp_path, columns, message):
    pq.write_table(pa.table(columns), tmp_path / "in.parquet")
    assert message in refused("text", tmp_path / "in.parquet", "-k", 2, "-o", tmp_path / "out")


def test_a_cut_off_file(refused, inbox, tmp_path):
    inbox.write_bytes(inbox.read_bytes()[:-20])
    assert "inbox.parquet" in refused("text", inbox, "-k", 2, "-o", tmp_path / "out")


def test_an_output_that_would_lose_something(refused, command, inbox, tmp_path):
    job = "text", inbox, "-k", 2, "-o"
    assert "holds the input" in refused(*job, tmp_path, "--overwrite")
    assert "inside the input" in refused("text", tmp_path, "-k", 2, "-o", tmp_path / "out")
    assert command(*job, tmp_path / "out")[0] == 0
    assert "--overwrite" in refused(*job, tmp_path / "out")
    (tmp_path / "out/notes.txt").write_text("mine")
    assert "notes.txt" in refused(*job, tmp_path / "out", "--overwrite")


def test_assign_needs_a_model_and_its_columns(refused, command, inbox, tmp_path):
    pq.write_table(pa.table({"texts": ["parcel"]}), tmp_path / "new.parquet")
    job = "assign", tmp_path / "new.parquet", "-o", tmp_path / "new", "--model", tmp_path / "out"
    assert "no finished result" in refused(*job)
    command("text", inbox, "-k", 2, "-o", tmp_path / "out")
    assert "no column 'text'" in refused(*job)
    next((tmp_path / "out/model").glob("partition*.npy")).write_bytes(b"broken")
    assert "damaged" in refused(*job)


def test_parquet_testing_files_cluster_or_lack_usable_columns(shared_data, tmp_path):
    from daskcluster import cluster_table, cluster_text
    from daskcluster.errors import InputError

    true_reasons = "No column looks like|no text column|Several columns|no rows|vocabulary is empty"
    clustered, refusals = 0, []
    for path in sorted((shared_data / "parquet-testing").glob("*.parquet")):
        original = pq.read_table(path)
        for job in (cluster_table, cluster_text):
            try:
                job(path, tmp_path / "out", 1, overwrite=True, report=False)
            except InputError as refusal:
                refusals.append(str(refusal))
                continue
            kept = pq.read_table(tmp_path / "out/labels").select(range(original.num_columns))
            assert kept.schema == original.schema, path.name
            # The text of a NaN equals itself.
            assert kept.equals(original) or str(kept.to_pylist()) == str(original.to_pylist())
            clustered += 1
    assert clustered > 40
    assert not [refusal for refusal in refusals if not re.search(true_reasons, refusal)]
