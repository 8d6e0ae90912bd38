"""Pixels count in proportion to their alpha, in every form of input."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from daskcluster import assign, cluster_images, dominant_colors
from tests.images.samples import BLUE, GREEN, RED, encoded, stripes

# Most pixels are blue, but red outweighs them: 40 against 100 * 0.2.
RGBA = stripes({(*RED, 255): 4, (*BLUE, 51): 10, (*GREEN, 0): 6}, height=10)
EXPECTED_SHARES = {RED: 40 / 60, BLUE: 20 / 60}
FRAME = pd.DataFrame(RGBA.reshape(-1, 4), columns=list("rgba"))


def get_shares(colours):
    return {tuple(colour["rgb"]): colour["share"] for colour in colours}


@pytest.mark.parametrize(
    "make_image",
    [
        lambda: RGBA,
        lambda: RGBA / 255,
        lambda: RGBA * np.uint16(257),
        lambda: RGBA / [1, 1, 1, 255],
        lambda: da.from_array(RGBA.astype(int), (5, 4, 2)),
        lambda: Image.fromarray(RGBA),
        lambda: encoded(RGBA),
        lambda: encoded(Image.fromarray(RGBA).quantize(3)),
        lambda: encoded(RGBA, "tiff"),
        lambda: FRAME,
        lambda: dd.from_pandas(FRAME, npartitions=2),
        lambda: pa.table(FRAME.set_axis(["Red", "Green", "Blue", "Alpha"], axis=1)),
    ],
)
def test_dominant_colors(make_image):
    actual = get_shares(colour._asdict() for colour in dominant_colors(make_image()))
    assert actual == pytest.approx(EXPECTED_SHARES)


def test_one_colour_is_the_alpha_weighted_mean_of_an_image_of_many_strips():
    pixels = np.random.default_rng(0).integers(0, 256, (700, 800, 4), np.uint8)
    pixels[..., 3] = pixels[..., 0]
    pixels[:350, :, 3] = 255
    expected = np.average(pixels[..., :3].reshape(-1, 3), 0, pixels[..., 3].ravel())
    for image in (pixels, Image.fromarray(pixels)):
        assert_allclose(dominant_colors(image, 1)[0].rgb, expected, atol=0.51)


@pytest.mark.parametrize("per_image", [False, True])
def test_a_job_weights_its_sizes_and_palettes_and_keeps_alpha(tmp_path, per_image):
    (directory := tmp_path / "images").mkdir()
    (directory / "a.png").write_bytes(encoded(RGBA))
    (directory / "b.png").write_bytes(encoded(stripes({BLUE: 1}, 5)))
    result = cluster_images(directory, tmp_path / "out", 2, per_image=per_image, recolor=True)
    assert {tuple(one["rgb"]): one["size"] for one in result.clusters} == {RED: 40, BLUE: 25}
    row = result.labels().to_pylist()[0]
    assert get_shares(row["palette"]) == pytest.approx(EXPECTED_SHARES)
    assert result.model.names[row["cluster"]] == "red"
    recolored = np.asarray(Image.open(tmp_path / "out" / row["recolored"]))
    assert_array_equal(recolored, np.where(RGBA[..., 3:], RGBA, 0))


def test_an_image_that_weighs_less_than_a_pixel_has_a_palette(tmp_path):
    (tmp_path / "faint.png").write_bytes(encoded(stripes({(*RED, 1): 1, (*BLUE, 1): 1})))
    result = cluster_images(tmp_path / "faint.png", tmp_path / "out", 2)
    assert get_shares(result.clusters) == {RED: 0.5, BLUE: 0.5}


@pytest.mark.parametrize("opaque", [255, 1.0, 100.0])
def test_a_pixel_table_is_weighted_unless_its_columns_leave_alpha_out(tmp_path, opaque):
    frame = FRAME if opaque == 255 else FRAME.assign(a=FRAME.a / 255 * opaque)
    frame.to_parquet(source := tmp_path / "pixels.parquet", row_group_size=10)
    result = cluster_images(source, tmp_path / "out", 2, block_size=100, report=False)
    assert {tuple(one["rgb"]): one["size"] for one in result.clusters} == {RED: 40, BLUE: 20}
    assert result.summary["unassigned"] == {"transparent": 60}
    assert result.model.predict(np.array([RED, BLUE], np.uint8)).tolist() == [0, 1]
    assigned = assign(source, tmp_path / "assigned", tmp_path / "out", report=False)
    assert assigned.labels()["cluster"] == result.labels()["cluster"]
    unweighted = cluster_images(source, tmp_path / "rgb", 3, columns=list("rgb"), report=False)
    assert [cluster["size"] for cluster in unweighted.clusters] == [100, 60, 40]


def test_invalid_alpha_leaves_a_row_unassigned(tmp_path):
    frame = pd.DataFrame({"r": 255, "g": 0, "b": 0, "a": [1, 1, np.nan, -1, np.inf]})
    frame.to_parquet(tmp_path / "pixels.parquet")
    result = cluster_images(tmp_path / "pixels.parquet", tmp_path / "out", 1, report=False)
    assert result.summary["unassigned"] == {"missing value": 1, "outside the value range": 2}
    assert result.clusters[0]["size"] == 2


def test_a_text_column_named_a_is_not_alpha(tmp_path):
    (frame := FRAME.assign(a="text")).to_parquet(tmp_path / "pixels.parquet")
    result = cluster_images(tmp_path / "pixels.parquet", tmp_path / "out", 3, report=False)
    assert result.clusters[0]["share"] == dominant_colors(frame)[0].share == 0.5
