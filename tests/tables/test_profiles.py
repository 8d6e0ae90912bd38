"""What a result says about each cluster."""

import json
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from daskcluster.pipeline import profiles

TOPICS = [
    "the striker scored a goal in the football match",
    "the senate passed a budget after the election vote",
    "a telescope found the planet in a distant galaxy",
]


def frame_of(blobs):
    data = blobs[0] * [1, 1000, 0.001, 1] + [0, 5e4, 0, 0]
    return pd.DataFrame(data, columns=["speed", "wage", "risk", "age"])


@pytest.mark.parametrize(
    "settings", [{}, {"pca": 2}, {"scale": "whiten"}, {"missing": "mean"}], ids=str
)
def test_means_and_traits_are_in_the_original_units(run, blobs, settings):
    frame = frame_of(blobs)
    frame.loc[::60, "age"] = np.nan
    result = run(frame, 3, block_size=4000, **settings)
    placed = result.labels().to_pandas().query("cluster >= 0")
    expected = placed.groupby("cluster")[list(frame)].mean()
    for cluster in result.clusters:
        assert cluster["means"] == pytest.approx(expected.loc[cluster["id"]].to_dict())
    trait = result.cluster(1)["distinctive"][0]
    wages = placed["wage"]
    z = (expected["wage"][1] - wages.mean()) / wages.std(ddof=0)
    assert trait == pytest.approx(
        {"column": "wage", "mean": expected["wage"][1], "overall": wages.mean(), "z": z}
    )
    assert result.cluster(1)["name"] == "high wage; low speed"
    assert result.cluster(2)["name"] == "high risk, age"


def test_clusters_with_the_same_traits_get_different_names(run):
    values = np.repeat([-1000.0, -500, 0, 500, 1000], [10, 20, 50, 21, 11])
    names = [cluster["name"] for cluster in run({"x": values}, 5).clusters]
    assert names == [
        "near average",
        "high x (500)",
        "low x (-500)",
        "high x (1,000)",
        "low x (-1,000)",
    ]


def test_two_plain_features_give_the_map_its_real_axes(run, blobs):
    frame = frame_of(blobs)[["speed", "wage"]]
    axes = run(frame, 3).summary["features"]["axes"]
    assert axes["offset"] == pytest.approx(frame.mean().tolist())
    assert axes["scale"] == pytest.approx(frame.std(ddof=0).tolist())


def test_typical_rows_are_shown_by_their_text_and_values(run):
    columns = {
        "name": ["Ash", "Elm"],
        "photo": ["https://a.example/1"] * 2,
        "height": [31.5, 12345.0],
    }
    summary = json.dumps(run(columns, 2).summary, ensure_ascii=False)
    assert "Ash · height 31.5" in summary
    assert "Elm · height 12,345" in summary


@pytest.mark.parametrize("sample_rows", [30_000, 90])
def test_describe_gives_exact_means_and_shares(run, blobs, monkeypatch, sample_rows):
    monkeypatch.setattr(profiles, "_SAMPLE_ROWS", sample_rows)
    data, groups = blobs
    rng = np.random.default_rng(0)
    data[0, 0] = np.nan
    columns = {
        **dict(zip("abcd", data.T, strict=True)),
        "bonus": np.where(groups == 2, np.nan, rng.normal(groups * 100)),
        "club": pa.array(
            np.where(
                rng.random(600) < 0.7, np.array(["Ajax", "Roma", "Köln"])[groups], "Real Betis"
            ),
            mask=np.arange(600) % 10 == 0,
        ).dictionary_encode(),
        "day": [date(2020, 1, 1 + group) for group in groups],
        "nothing": pa.nulls(600),
    }
    result = run(columns, 3, describe="bonus,club,day,nothing", block_size=6000)
    placed = result.labels().to_pandas().query("cluster >= 0")
    for cluster_id, rows in placed.groupby("cluster"):
        found = result.cluster(cluster_id)["described"]
        assert found["bonus"]["mean"] == (
            pytest.approx(rows.bonus.mean()) if cluster_id < 2 else None
        )
        assert found["bonus"]["overall"] == pytest.approx(placed.bonus.mean())
        shares = rows.club.astype(object).value_counts() / len(rows)
        assert found["club"]["values"] == [{"value": v, "share": s} for v, s in shares.items()]
        assert found["day"]["values"] == [{"value": f"2020-01-0{cluster_id + 1}", "share": 1}]
        assert found["nothing"] == {"values": []}


def test_embeddings_are_named_by_the_terms_of_their_text(run, blobs):
    data, groups = blobs
    columns = {
        "embedding": (data @ np.random.default_rng(0).normal(size=(4, 64))).tolist(),
        "text": [TOPICS[group] for group in groups],
        "filler": ["it is to be or it is not to be"] * 600,
    }
    result = run(columns, 3, describe="text,filler")
    for cluster, topic in zip(result.clusters, TOPICS, strict=True):
        assert set(cluster["name"].split(", ")) <= set(topic.split()) - {"the", "a", "in"}
        assert cluster["described"]["filler"] == {"terms": []}
        assert cluster["means"] == {}
