import itertools
import json
import os

import numpy as np
import pytest

from daskcluster.errors import InputError
from daskcluster.io.store import FORMAT_VERSION, load_state, save_state
from tests.io.crashes import killed_at, save


def test_round_trip(tmp_path):
    state = {
        "../é": {"centres": np.eye(2, dtype=np.float32).T, "terms": np.array(["a", "字"])},
        "steps": [{"mean": np.array(1.5)}, None, float("inf"), np.int64(3)],
    }
    save_state(str(tmp_path), state)
    loaded = load_state(str(tmp_path))
    np.testing.assert_equal(loaded, state)
    assert loaded["../é"]["centres"].dtype == np.float32
    assert loaded["../é"]["centres"].flags.writeable


def test_what_would_need_pickle_or_come_back_changed_is_not_saved(tmp_path):
    for state in ({"a": np.array([{}])}, {"a": object()}, {"a": {1: 2}}):
        with pytest.raises((TypeError, ValueError)):
            save_state(str(tmp_path), state)
    with pytest.raises(InputError, match="holds no model"):
        load_state(str(tmp_path))


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "state.json").write_text(json.dumps({"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(InputError, match=r"newer.*Upgrade"):
        load_state(str(tmp_path))


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("a-*.npy", lambda content: None),
        ("a-*.npy", lambda content: content[:-1] + b"\1"),
        ("state.json", lambda content: content[:-9]),
        ("state.json", lambda content: b"[]"),
        ("state.json", lambda content: content.replace(b'"value": 7', b'"value": 8')),
    ],
)
def test_damage_is_refused(tmp_path, pattern, damage):
    save(str(tmp_path), 7)
    (path,) = tmp_path.glob(pattern)
    content = damage(path.read_bytes())
    path.unlink()
    if content:
        path.write_bytes(content)
    with pytest.raises(InputError, match="is damaged"):
        load_state(str(tmp_path))


def test_a_kill_at_any_step_leaves_one_whole_state(tmp_path):
    seen = set()
    for step in itertools.count():
        save(str(tmp_path), 1)
        assert len(os.listdir(tmp_path)) == 3
        if not killed_at(step, save, str(tmp_path), 2):
            break
        state = load_state(str(tmp_path))
        assert {*state["a"], *state["b"]} == {state["value"]}
        seen.add(state["value"])
    assert seen == {1, 2}
