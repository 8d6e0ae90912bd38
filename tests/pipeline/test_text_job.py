import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score, silhouette_score

from daskcluster import assign, cluster_text, load_model, load_result
from jobs.demo import messages
from tests.published import SIX_SENTENCES


def saved(path, table=None, **columns):
    path.parent.mkdir(exist_ok=True)
    pq.write_table(pa.table(columns) if table is None else table, path)
    return path


def labels_in(out):
    return pd.read_parquet(out / "labels")


def test_the_command_writes_a_whole_result(command, inbox, tmp_path):
    out = tmp_path / "out"
    status, stdout, _ = command("text", inbox, "-k", 6, "--truth", "topic", "-o", out, "--json")
    summary, rows = json.loads(stdout), labels_in(out)
    assert status == 0
    assert summary == json.loads((out / "summary.json").read_text())
    assert {"_SUCCESS", "model", "clusters.parquet"} < {path.name for path in out.iterdir()}
    pd.testing.assert_frame_equal(rows[["id", "text", "topic"]], pd.read_parquet(inbox))
    assert (rows.cluster.dtype, rows.distance.dtype) == (np.int32, np.float32)
    sizes = [cluster["size"] for cluster in summary["clusters"]]
    assert sizes == sorted(sizes, reverse=True) == np.bincount(rows.cluster).tolist()
    assert pd.read_parquet(out / "clusters.parquet")["size"].tolist() == sizes
    assert summary["ari"] == pytest.approx(adjusted_rand_score(rows.topic, rows.cluster))
    assert summary["nmi"] == pytest.approx(normalized_mutual_info_score(rows.topic, rows.cluster))
    assert summary["ari"] > 0.9
    assert "parcel" in summary["clusters"][0]["terms"][:3]
    for cluster in summary["clusters"]:
        typical = cluster["typical"][0]
        assert typical["row"] == rows[rows.cluster == cluster["id"]].distance.idxmin()
        assert rows.text[typical["row"]].startswith(typical["text"][:100])


@pytest.mark.parametrize("method", ["kmeans", "ward", "average"])
def test_distances_inertia_and_silhouette_are_those_of_the_model(inbox, tmp_path, method):
    result = cluster_text(inbox, tmp_path / "out", k=6, method=method)
    model, rows = result.model, labels_in(tmp_path / "out")
    features = model.encoder.encode(pq.read_table(inbox)).matrix
    expected = 1 - (features @ model.cluster_centers_.T)[rows.index, rows.cluster]
    np.testing.assert_allclose(rows.distance, expected, atol=1e-5)
    assert result.summary["inertia"] == pytest.approx(expected.sum(), rel=1e-4)
    exact = silhouette_score(features, rows.cluster, metric="cosine")
    assert result.summary["silhouette"]["value"] == pytest.approx(exact, abs=1e-5)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"stem": True, "ngrams": "1..2"},
        {"features": "lsa"},
        {"features": "similarity"},
        {"method": "ward"},
        {"method": "complete", "features": "lsa"},
        {"fit_sample": 300},
        {"k": "2..10"},
    ],
    ids=str,
)
def test_assign_and_predict_give_the_stored_labels(inbox, tmp_path, settings):
    result = cluster_text(inbox, tmp_path / "out", **{"k": 6, "truth": "topic", **settings})
    assert result.summary["ari"] > 0.7
    again = assign(inbox, tmp_path / "again", model=tmp_path / "out")
    stored = labels_in(tmp_path / "out")
    pd.testing.assert_frame_equal(labels_in(tmp_path / "again"), stored, atol=1e-5)
    assert again.summary["drift"]["amount"] < 1e-4
    assert load_model(tmp_path / "out").predict(list(stored.text)).tolist() == list(stored.cluster)


def test_predict_takes_frames_and_stays_lazy_for_dask(inbox, tmp_path):
    model = cluster_text(inbox, tmp_path / "out", k=6).model
    stored, frame = labels_in(tmp_path / "out").cluster, pd.read_parquet(inbox)
    lazy = dd.from_pandas(frame, npartitions=3)
    for data in (frame, frame.text, frame.rename(columns=str.upper), pq.read_table(inbox)):
        np.testing.assert_array_equal(model.predict(data), stored)
    for data in (lazy, lazy.text):
        np.testing.assert_array_equal(model.predict(data).compute(), stored)
    assert model.predict([None, "zzz"]).tolist() == [-1, -1]
    with pytest.raises(ValueError, match="needs a column 'text'"):
        model.predict(frame[["id"]])


@pytest.mark.parametrize("features", ["tfidf", "lsa", "similarity"])
def test_six_sentences(tmp_path, features):
    source = saved(tmp_path / "six.parquet", text=SIX_SENTENCES)
    found = cluster_text(source, tmp_path / "out", k=2, features=features).labels()["cluster"]
    assert adjusted_rand_score([0, 0, 1, 1, 0, 1], found.to_pylist()) == 1


def test_another_file_layout_gives_the_same_clusters(inbox, tmp_path):
    table = pq.read_table(inbox)
    for part, (start, stop) in enumerate([(0, 0), (0, 7), (7, 500), (500, 900)]):
        saved(tmp_path / "parts" / f"part-{part * 5}.parquet", table[start:stop])
    cluster_text(inbox, tmp_path / "one", k=9)
    cluster_text(tmp_path / "parts", tmp_path / "many", k=9, block_size="20kB")
    assert len(list((tmp_path / "many/labels").iterdir())) > 4
    pd.testing.assert_frame_equal(
        labels_in(tmp_path / "many"), labels_in(tmp_path / "one"), atol=1e-5
    )


def test_a_cluster_gives_the_same_labels_and_model_as_threads(inbox, tmp_path, cluster):
    for name, scheduler in [("threads", "threads"), ("cluster", cluster.scheduler_address)]:
        cluster_text(inbox, tmp_path / name, k=9, block_size="30kB", scheduler=scheduler)
    assert labels_in(tmp_path / "threads").equals(labels_in(tmp_path / "cluster"))
    stored = [(tmp_path / name / "model/state.json").read_text() for name in ("threads", "cluster")]
    assert stored[0] == stored[1]


def test_rows_without_terms_are_kept_and_counted(inbox, tmp_path):
    saved(tmp_path / "in/a.parquet", text=[None, "", "the and of", "https://a.example 42"])
    saved(tmp_path / "in/b.parquet", pq.read_table(inbox).select(["text"]))
    saved(tmp_path / "in/c.parquet", text=[messages()["text"][0].as_py(), None])
    result = cluster_text(tmp_path / "in", tmp_path / "out", k=6, block_size=100_000)
    rows = labels_in(tmp_path / "out")
    assert list(rows.index[rows.cluster == -1]) == [0, 1, 2, 3, 905]
    assert rows.distance.isna().equals(rows.cluster == -1)
    assert result.summary["unassigned"] == {"no known term": 5}
    assert rows.cluster[904] == rows.cluster[4]


def test_assign_keeps_a_batch_with_no_known_term(inbox, tmp_path):
    cluster_text(inbox, tmp_path / "out", k=6)
    unknown = saved(tmp_path / "new.parquet", text=["xylophone quartet", None])
    summary = assign(unknown, tmp_path / "new", model=tmp_path / "out").summary
    assert list(labels_in(tmp_path / "new").cluster) == [-1, -1]
    assert summary["drift"]["unknown_terms"] == 1


@pytest.mark.parametrize(
    "kind", [pa.large_string(), pa.string_view(), pa.binary(), pa.dictionary(pa.int32(), pa.utf8())]
)
def test_every_text_type_gives_the_same_result(inbox, tmp_path, kind):
    typed = saved(tmp_path / "typed.parquet", body=pq.read_table(inbox)["text"].cast(kind))
    expected = cluster_text(inbox, tmp_path / "plain", k=6).clusters
    assert cluster_text(typed, tmp_path / "typed", k=6).clusters == expected


def test_columns_are_joined_and_a_stop_word_file_is_used(tmp_path):
    source = saved(tmp_path / "in.parquet", a=["red fox", None, "owl"], b=["den", "hen coop", None])
    (tmp_path / "stop.txt").write_text("\ufeffDen\r\ncoop\r\n")
    result = cluster_text(
        source, tmp_path / "out", k=3, column=["a", "b"], stop_words=tmp_path / "stop.txt"
    )
    assert result.model.encoder.tfidf.terms == ["fox", "hen", "owl", "red"]


def test_the_inputs_own_cluster_column_is_kept(inbox, tmp_path):
    table = pq.read_table(inbox).rename_columns(["Cluster", "text", "topic"])
    result = cluster_text(saved(tmp_path / "own.parquet", table), tmp_path / "out", k=6)
    assert result.labels().select(table.column_names).equals(table)
    assert result.labels().column_names[3:] == ["daskcluster_cluster", "daskcluster_distance"]
    assert "daskcluster_cluster" in result.summary["notes"][0]


def test_keep_and_no_examples_leave_the_text_out(inbox, tmp_path):
    cluster_text(inbox, tmp_path / "out", k=6, keep="id", examples=False)
    result = load_result(tmp_path / "out")
    assert result.labels().column_names == ["id", "cluster", "distance"]
    assert not any(cluster["typical"] for cluster in result.clusters)


def test_the_summarys_command_repeats_the_run(command, inbox, tmp_path):
    first = cluster_text(
        inbox, tmp_path / "out", k=5, ngrams=(1, 2), keep=["id"], seed=3, overwrite=True
    ).summary
    assert command(*first["repeat"].split()[1:])[0] == 0
    assert load_result(tmp_path / "out").summary["settings"] == first["settings"]


def test_newsgroups(shared_data, tmp_path):
    source = shared_data / "text/newsgroups.parquet"
    assert cluster_text(source, tmp_path / "out", k=20, truth="label").summary["ari"] > 0.45
