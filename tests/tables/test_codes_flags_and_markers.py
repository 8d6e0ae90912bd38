"""Columns that look numeric but measure nothing, and numeric columns that look like text."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from daskcluster import assign
from daskcluster.errors import InputError

ROW_COUNT = 600


def draw_integers(low, high):
    return np.random.default_rng(low).integers(low, high, ROW_COUNT)


def draw_flags(fraction, seed=0):
    return (np.random.default_rng(seed).random(ROW_COUNT) < fraction).astype(int)


@pytest.fixture
def frame(blobs):
    points, groups = blobs
    return pd.DataFrame(points.round(3), columns=list("abcd")).assign(group=groups)


def test_codes_are_left_out_unless_named(run, frame):
    postal, phone = draw_integers(10_000, 99_999), draw_integers(2 * 10**6, 10**9)
    codes = {
        "a postal code": dict.fromkeys(
            [
                "zip",
                "ZIP5",
                "Billing ZipCode",
                "postcode_area",
                "billingzip",
                "PLZ",
                "código_postal",
            ],
            postal,
        )
        | {
            "postal_code": np.where(postal % 99, postal, np.nan),
            "zip_from": np.where(postal % 99, postal, -1),
        },
        "a telephone number": dict.fromkeys(
            ["phone", "PhoneNumber", "Telefonnummer", "tel_no", "mobile", "phone_home"], phone
        ),
        "a country code": dict.fromkeys(
            ["country_code", "countrycode", "country_of_birth", "iso_n3"], draw_integers(1, 99)
        ),
        "a code": {"area_code": draw_integers(1, 99)},
        "a code: the values have 10 digits": {
            "account": [1, *draw_integers(2 * 10**9, 9 * 10**9)[1:]]
        },
    }
    measurements = {
        **dict.fromkeys(["lines_of_code", "phone_calls", "Cell", "decode"], draw_integers(0, 500)),
        **dict.fromkeys(["zip_size", "cell_count", "mobile_revenue", "orders_by_zip"], phone),
        "revenue": draw_integers(2 * 10**9, 9 * 10**9),
        "created": draw_integers(1_700_000_000, 1_800_000_000),
    }
    columns = {name: values for group in codes.values() for name, values in group.items()}
    result = run(frame.assign(**columns), 3, truth="group")
    expected = {name: reason for reason, group in codes.items() for name in group}
    assert result.summary["features"]["left_out"] == {"group": "given to --truth", **expected}
    assert result.summary["ari"] > 0.99
    actual = run(frame.assign(**measurements), 3, truth="group").summary["features"]["columns"]
    assert actual == [*"abcd", *measurements]
    named = run(frame.assign(**columns), 3, columns="a,zip").summary["features"]["columns"]
    assert named == ["a", "zip"]


def test_integer_flags_give_the_result_of_boolean_ones(run, frame):
    flags = {f"offer_{i}": draw_flags(fraction, i) for i, fraction in enumerate([0.02, 0.97, 0.5])}
    expected = run(frame.assign(**flags).astype(dict.fromkeys(flags, bool)), 3, truth="group")
    for dtype in (int, float):
        actual = run(frame.assign(**flags).astype(dict.fromkeys(flags, dtype)), 3, truth="group")
        assert actual.summary["features"]["left_out"]["offer_0"] == "only 0 or 1"
        assert actual.labels(["cluster"]).equals(expected.labels(["cluster"]))


def test_flags_are_judged_on_all_rows_and_kept_as_the_majority(run, frame):
    late_count = np.where(np.arange(ROW_COUNT) < 590, draw_flags(0.1), 7)
    features = run(frame.assign(visits=late_count), 3, block_size=4000).summary["features"]
    assert "visits" in features["columns"]
    traits = {f"trait_{index}": draw_flags(0.1, index) for index in range(12)}
    columns = {"a": frame["a"], **traits}
    assert run(columns, 2).summary["features"]["columns"] == ["a", *traits]
    assert run({"rare": draw_flags(0.02)}, 2).summary["features"]["columns"] == ["rare"]


@pytest.mark.parametrize(
    "dialect", [{}, {"sep": ";", "decimal": ","}, {"sep": "\t", "decimal": ","}]
)
@pytest.mark.parametrize("markers", [["?"] * 3, ["-", "unknown", "<0.5"]])
def test_markers_among_numbers_are_missing_values(run, frame, tmp_path, dialect, markers):
    rows = [3, 250, 599]
    frame.loc[rows, "a"] = np.nan
    frame.to_csv(tmp_path / "empty.csv", index=False, **dialect)
    written = frame["a"].map(str).str.replace(".", dialect.get("decimal", "."))
    written[rows] = markers
    frame.assign(a=written).to_csv(tmp_path / "marked.csv", index=False, **dialect)
    expected, actual = (run(tmp_path / f"{name}.csv", 3) for name in ("empty", "marked"))
    assert actual.summary["features"]["missing_markers"] == {"a": 3}
    assert actual.summary["unassigned"] == {"missing value": 3}
    assert actual.labels(["cluster"]).equals(expected.labels(["cluster"]))
    assert actual.labels(["a"])["a"].to_pylist() == written.tolist()
    assigned = assign(tmp_path / "marked.csv", tmp_path / "assigned", expected.path, report=False)
    assert assigned.labels(["cluster"]).equals(expected.labels(["cluster"]))


def test_text_that_holds_digits_is_no_feature(run, frame):
    numbers = draw_integers(100, 999)
    columns = {
        "branch": [f"{number:04}" if number < 120 else str(number) for number in numbers],
        "invoice": [f"C{number}" if number < 200 else str(number) for number in numbers],
        "late_branch": [*map(str, numbers[1:]), "007"],
        "store": [*map(str, numbers)],
        "serial": ["?", *map(str, range(1, ROW_COUNT))],
        "income": ["?" if number < 200 else str(number) for number in numbers],
    }
    left_out = run(frame.assign(**columns), 3).summary["features"]["left_out"]
    assert left_out.pop("income").endswith("% missing")
    assert left_out == {
        **dict.fromkeys(["branch", "invoice"], "numbers mixed with text"),
        **dict.fromkeys(["late_branch", "store"], "numbers stored as text"),
        "serial": "an id: no value repeats",
    }


def test_a_model_takes_empty_text_as_missing_and_refuses_words(run, frame, write, tmp_path):
    result = run(frame, 3, truth="group")
    empty = pa.table(frame[:5]).set_column(0, "a", pa.nulls(5, pa.string()))
    assigned = assign(write(empty), tmp_path / "empty", result.path, report=False)
    assert assigned.labels()["cluster"].to_pylist() == [-1] * 5
    words = frame.assign(a="north")
    with pytest.raises(InputError, match=r"'a' holds .*string, and the model needs numbers"):
        assign(write(words), tmp_path / "words", result.path)
    with pytest.raises(InputError, match="the model needs numbers"):
        result.model.predict(words)
