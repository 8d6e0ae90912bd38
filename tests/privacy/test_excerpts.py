"""An error quotes the input only if the job allows examples."""

import pickle
import traceback

import pytest

from daskcluster import cluster_table
from daskcluster.errors import Excerpt, InputError

CELL = "ada@example.org"


def make_refusal():
    return InputError("a.csv has a short row", Excerpt(f", which starts {CELL}"), ". Correct it.")


def format_failure(monkeypatch, tmp_path, error, examples):
    """Return the exception and the traceback of a job that raises `error`."""

    def open_job(_settings):
        raise error from ValueError(CELL)

    monkeypatch.setattr("daskcluster.pipeline.flow.open_job", open_job)
    with pytest.raises((InputError, KeyError, RuntimeError)) as raised:
        cluster_table("a.csv", tmp_path / "out", 2, examples=examples)
    return raised.value, "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("examples", [True, False])
def test_an_excerpt_from_a_worker_is_omitted(monkeypatch, tmp_path, examples):
    received = pickle.loads(pickle.dumps(make_refusal()))
    error, trace = format_failure(monkeypatch, tmp_path, received, examples)
    assert type(error) is InputError
    assert str(error) == f"a.csv has a short row{f', which starts {CELL}' * examples}. Correct it."
    assert (CELL in trace) == examples


@pytest.mark.parametrize("examples", [True, False])
def test_a_crash_keeps_its_type_name_and_frames(monkeypatch, tmp_path, examples):
    _, trace = format_failure(monkeypatch, tmp_path, KeyError(CELL), examples)
    assert "KeyError" in trace
    assert "in open_job" in trace
    assert (CELL in trace) == examples


def test_the_repr_that_workers_log_has_no_excerpt():
    assert "short row" in repr(make_refusal())
    assert CELL not in repr(make_refusal())
