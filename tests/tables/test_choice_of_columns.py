from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from daskcluster.errors import InputError

RNG = np.random.default_rng(0)
ROWS = 200


def noise():
    return RNG.normal(size=ROWS)


def with_gaps(share):
    return np.where(RNG.permutation(ROWS) < share * ROWS, np.nan, noise())


def test_only_measurements_are_taken_and_the_rest_are_explained(run):
    columns = {
        "customerID": RNG.integers(0, 50, ROWS),
        "Unnamed: 0": np.arange(ROWS) * 1.0,
        "serial": RNG.permutation(ROWS) + 7000,
        "order_no": RNG.permutation(ROWS) * 100_003,
        "grid": noise(),
        "body_mass_index": noise(),
        "uv_index": RNG.integers(0, 11, ROWS),
        "population": np.sort(RNG.integers(0, 10**8, ROWS)),
        "price": [Decimal(int(cents)) / 100 for cents in RNG.integers(0, 999, ROWS)],
        "nearly_full": with_gaps(0.05),
        "patchy": with_gaps(0.06),
        "blank": with_gaps(1),
        "member": noise() > 0,
        "town": ["Ely"] * ROWS,
        "height": ["?", *map(str, noise()[1:])],
        "born": [date(2000, 1, 1)] * ROWS,
        "tags": [[1] * (row % 20) for row in range(ROWS)],
        "kind": RNG.integers(0, 2, ROWS),
        "wage": noise(),
        "visits": RNG.integers(1, 4, ROWS),
    }
    summary = run(columns, 2, truth="kind", describe="wage", weight="visits").summary
    taken = ["grid", "body_mass_index", "uv_index", "population", "price", "nearly_full"]
    assert summary["features"]["columns"] == [*taken, "height"]
    assert summary["features"]["left_out"] == {
        "customerID": "an id",
        "Unnamed: 0": "a saved index",
        "serial": "an id: no value repeats",
        "order_no": "an id: no value repeats",
        "patchy": "6.0% missing",
        "blank": "empty",
        "member": "true or false",
        "town": "text",
        "born": "of type date32[day]",
        "tags": "a list",
        "kind": "given to --truth",
        "wage": "given to --describe",
        "visits": "given to --weight",
    }


@pytest.mark.parametrize("index_name", [None, "depth"])
def test_a_saved_pandas_index_is_no_feature(run, tmp_path, index_name):
    frame = pd.DataFrame({"a": noise(), "b": noise()}, index=pd.Index(noise(), name=index_name))
    frame.to_parquet(tmp_path / "frame.parquet")
    assert run(tmp_path / "frame.parquet", 2).summary["features"]["columns"] == ["a", "b"]


def test_named_columns_are_taken_whatever_they_look_like(run):
    columns = {
        "id": np.arange(ROWS),
        "flag": noise() > 0,
        "kind": np.arange(ROWS) % 2,
        "a": noise(),
    }
    summary = run(columns, 2, columns="ID,flag,kind", truth="kind").summary
    assert summary["features"]["columns"] == ["id", "flag", "kind"]


def test_an_earlier_result_s_labels_are_no_features_but_a_user_s_own_are(run):
    first = run({"a": noise(), "distance": noise()}, 2)
    assert first.summary["features"]["columns"] == ["a", "distance"]
    again = run(f"{first.path}/labels", 2).summary["features"]
    assert again["columns"] == ["a", "distance"]
    assert set(again["left_out"].values()) == {"added by an earlier run"}


def test_flags_are_taken_when_there_is_nothing_else(run):
    features = run({"a": noise() > 0, "b": noise() > 0}, 2).summary["features"]
    assert features["columns"] == ["a", "b"]


def test_vectors_win_over_fewer_plain_numbers_and_lose_to_more(run):
    columns = {"year": noise(), "pair": RNG.normal(size=(ROWS, 2)).tolist()}
    features = run(columns, 2).summary["features"]
    assert (features["columns"], features["scale"]) == (["pair"], "none")
    assert features["left_out"] == {"year": "beside the vectors of 'pair'"}
    features = run({**columns, "a": noise(), "b": noise()}, 2).summary["features"]
    assert (features["columns"], features["scale"]) == (["year", "a", "b"], "standard")


def test_gaps_count_over_the_whole_input_not_its_first_rows(run):
    late = np.where(np.arange(3000) < 2800, 1.0, np.nan)
    features = run({"a": RNG.normal(size=3000), "late": late}, 2, block_size=4000).summary[
        "features"
    ]
    assert features["left_out"] == {"late": "6.7% missing"}


def test_when_every_column_has_gaps_the_fullest_are_kept(run):
    columns = {"a": with_gaps(0.2), "b": with_gaps(0.22), "c": with_gaps(0.7)}
    assert run(columns, 2).summary["features"]["columns"] == ["a", "b"]


def test_scattered_gaps_that_spoil_most_rows_are_refused_with_the_remedy(run):
    columns = {f"q{number}": with_gaps(0.04) for number in range(40)}
    with pytest.raises(InputError, match=r"of 200 rows have a value in all 40 .* --missing mean"):
        run(columns, 2)
    assert not run(columns, 2, missing="mean").summary["unassigned"]


VECTORS = [[1.0, 2.0], [3.0, 4.0]]


@pytest.mark.parametrize(
    ("columns", "settings", "message"),
    [
        ({"id": [1, 2], "town": ["a", "b"]}, {}, r"'id' \(an id\); 'town' \(text\).*--columns"),
        ({"a": [np.nan, np.nan]}, {}, r"'a' \(empty\)"),
        ({"a": [1.0, 2.0]}, {"columns": "aa"}, "no column 'aa'.*'a'"),
        ({"a": ["x", "y"]}, {"columns": "a"}, "'a' cannot be a feature: it is text.*--describe"),
        ({"u": VECTORS, "v": VECTORS}, {}, "'u', 'v'. Choose with --columns"),
        ({"v": pa.nulls(2, pa.list_(pa.float32()))}, {"columns": "v"}, "holds no vector"),
        ({"a": [1.0, 2.0], "w": ["x", "y"]}, {"weight": "w"}, "--weight a column of numbers"),
        ({"a": [1.0, 2.0], "v": VECTORS}, {"describe": "v"}, "has no profile"),
        ({"v": VECTORS}, {"pca": 3}, "--pca 3 is more than the 2 features"),
        ({"v": VECTORS}, {"factors": 2}, "more features than factors"),
        ({"v": VECTORS}, {"pca": 1.5}, "neither a count nor a fraction"),
        ({"v": VECTORS}, {"pca": 1, "factors": 1}, "Give only one"),
    ],
)
def test_refusals_say_what_to_do(run, columns, settings, message):
    with pytest.raises(InputError, match=message):
        run(columns, 1, **settings)
