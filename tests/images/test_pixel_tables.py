"""Tables with a row for each pixel: their columns, their range, and the weights of colours."""

import duckdb
import numpy as np
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.vq import vq
from sklearn.metrics import silhouette_score

from daskcluster import assign, cluster_images
from tests.images.samples import BLUE, GREEN, RED, encoded, speckled, stripes

PIXELS = stripes({RED: 5, GREEN: 3, BLUE: 2}).reshape(-1, 3)
LABELS = [0] * 5 + [1] * 3 + [2] * 2
SPECKLED = speckled({(200, 30, 30): 40, (30, 200, 30): 25, (30, 30, 200): 10}).reshape(-1, 3)


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(pixels, path="pixels.parquet", names="rgb", **others):
    pq.write_table(pa.table(dict(zip(names, pixels.T, strict=True)) | others), path)
    return path


def run(source, k=3, output="out", **settings):
    return cluster_images(source, output, k, report=False, overwrite=True, **settings)


def palette(result):
    return [tuple(cluster["rgb"]) for cluster in result.clusters]


@pytest.mark.parametrize(
    ("pixels", "names", "full"),
    [
        (PIXELS, "rgb", 255),
        (PIXELS.astype(np.int64), ["Red", "GREEN", "blue"], 255),
        (PIXELS.astype(np.float64), "RGB", 255),
        (PIXELS.astype(np.uint16) * 257, "rgb", 65535),
        (PIXELS.astype(np.int32) * 257, "rgb", 65535),
        (PIXELS.astype(np.float32) / 255, "rgb", 1),
    ],
)
def test_every_type_and_spelling_gives_the_same_and_keeps_its_rows(pixels, names, full):
    result = run(write(pixels, names=names, id=[f"{row:03}" for row in range(40)]))
    assert palette(result) == [RED, GREEN, BLUE]
    assert result.summary["features"]["value_range"] == full
    labels = result.labels()
    assert labels["cluster"].to_pylist() == LABELS * 4
    assert labels.drop_columns(["cluster", "distance"]).equals(pq.read_table("pixels.parquet"))


def test_other_readers_get_the_bytes_back():
    run(write(SPECKLED))
    assert_array_equal(polars.read_parquet("out/labels/*")["r", "g", "b"].to_numpy(), SPECKLED)
    assert_array_equal(
        duckdb.sql("select r, g, b from 'out/labels/*.parquet'").fetchall(), SPECKLED
    )


def test_columns_are_named_in_the_order_red_green_blue(command):
    write(PIXELS, names=["z", "y", "x"])
    status, _, stderr = command("image", "pixels.parquet", "-o", "out", "-k", 3)
    assert (status, "--columns" in stderr) == (2, True)
    assert palette(run("pixels.parquet", columns="x,y,z")) == [BLUE, GREEN, RED]


def test_the_range_is_decided_for_the_whole_input():
    deep = [np.full((30, 3), 200), np.full((10, 3), 60000)]
    files = [write(part, f"part-{at}.parquet") for at, part in enumerate(deep)]
    assert palette(run(files, block_size=100)) == [(1, 1, 1), (233, 233, 233)]


@pytest.mark.parametrize(
    "pixels", [PIXELS.astype(np.uint16), PIXELS // 255 * np.int64(4000), PIXELS / 2, PIXELS / -255]
)
def test_an_unclear_range_is_refused_with_the_option(pixels, command):
    status, _, stderr = command("image", write(pixels), "-o", "out", "-k", 3)
    assert (status, "--value-range" in stderr) == (2, True)


def test_a_stated_range_settles_it_and_other_rows_are_kept_unplaced():
    rows = {"r": [255, 0, None, 9999, 255], "g": [0] * 5, "b": [0, 255, 0, 0, 0]}
    pq.write_table(pa.table(rows), "pixels.parquet")
    result = run("pixels.parquet", 2, value_range=255)
    assert result.labels()["cluster"].to_pylist() == [0, 1, -1, -1, 0]
    assert result.summary["unassigned"] == {"missing value": 1, "outside the value range": 1}
    assert assign("pixels.parquet", "new", "out", report=False).labels().equals(result.labels())


def test_sizes_inertia_and_silhouette_are_those_of_every_pixel():
    rng = np.random.default_rng(0)
    pixels = np.repeat(rng.integers(0, 256, (60, 3)), rng.geometric(0.03, 60), axis=0)
    result = run(write(pixels), 4)
    labels, centres = result.labels(), result.model.cluster_centers_
    nearest, distances = vq(pixels.astype(np.float32), centres)
    assert_array_equal(labels["cluster"], nearest)
    assert_allclose(labels["distance"], distances, atol=1e-3)
    assert_allclose(centres, [pixels[nearest == at].mean(axis=0) for at in range(4)], atol=1e-3)
    assert [cluster["size"] for cluster in result.clusters] == np.bincount(nearest).tolist()
    assert result.summary["inertia"] == pytest.approx(distances @ distances, rel=1e-5)
    silhouette = pytest.approx(silhouette_score(pixels, nearest), abs=1e-4)
    assert result.summary["silhouette"]["value"] == silhouette

    others = pixels[::-1][:900]
    assigned = assign(write(others / 255, "new.parquet", "RGB"), "new", "out", report=False)
    assert_array_equal(assigned.labels()["cluster"], nearest[::-1][:900])
    assert sum(cluster["size"] for cluster in assigned.clusters) == 900
    silhouette = pytest.approx(silhouette_score(others, nearest[::-1][:900]), abs=1e-4)
    assert assigned.summary["silhouette"]["value"] == silhouette
    assert_array_equal(result.model.predict(pixels), nearest)


@pytest.mark.parametrize("k", ["2..8", "auto"])
def test_the_choice_of_k_follows_pixels_and_not_distinct_colours(k):
    flat = np.repeat([RED, GREEN, BLUE, (255, 255, 0)], 50_000, axis=0)
    stray = np.random.default_rng(0).integers(0, 256, (600, 3))
    result = run(write(np.concatenate([flat, stray]).astype(np.uint8)), k)
    assert np.abs(np.array(sorted(palette(result))) - np.unique(flat, axis=0)).max() <= 1


@pytest.mark.parametrize("k", [5, "2..9", "4..9", "auto"])
def test_fewer_colours_than_k_give_that_many(k):
    assert palette(run(write(PIXELS), k)) == [RED, GREEN, BLUE]


def test_truth_describe_and_a_hierarchy_work_on_the_rows():
    part = np.tile(np.repeat(["roof", "lawn", "sky"], [40, 25, 10]), 20)
    result = run(write(SPECKLED, part=part), truth="part", describe="part", method="ward")
    assert result.summary["ari"] == 1
    assert result.clusters[2]["described"]["part"]["values"][0]["value"] == "sky"


def test_any_blocks_and_a_cluster_give_the_same_result(client):
    address, source = client.scheduler.address, write(SPECKLED.astype(np.uint16) * 257)
    whole = run(source, 5, scheduler="threads")
    cut = run(source, 5, "cut", block_size=4000, scheduler=address)
    assert cut.labels().equals(whole.labels())
    assert cut.clusters == whole.clusters


def test_a_palette_of_pixels_labels_images(tmp_path):
    run(write(PIXELS))
    (tmp_path / "new.png").write_bytes(encoded(stripes({(0, 0, 250): 3, RED: 1})))
    assert assign("new.png", "new", "out", report=False).labels()["cluster"].to_pylist() == [2]


@pytest.mark.parametrize("flag", ["--per-image", "--recolor"])
def test_options_for_images_are_refused(flag, command):
    status, _, stderr = command("image", write(PIXELS), "-o", "out", "-k", 3, flag)
    assert (status, "table of pixels" in stderr) == (2, True)
