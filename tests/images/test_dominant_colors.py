"""The palette of one image, against scikit-learn, Pillow and colours that are known."""

from collections import Counter

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.cluster.vq import vq
from sklearn.cluster import KMeans

from daskcluster import dominant_colors
from daskcluster.pipeline.images.counts import ColourIndex, count_colours, merge_counts
from daskcluster.pipeline.images.spaces import Space, oklab
from tests.images.samples import (
    BLUE,
    GREEN,
    RED,
    encoded,
    png_claiming,
    speckled,
    squared_error,
    stripes,
)

FLAG = stripes({GREEN: 3, RED: 5, BLUE: 2})
COLOURS = [
    (RED, "#ff0000", 0.5, "red"),
    (GREEN, "#008000", 0.3, "green"),
    (BLUE, "#0000ff", 0.2, "blue"),
]


@pytest.mark.parametrize("space", ["rgb", "whitened", "oklab"])
@pytest.mark.parametrize("k", [3, 8])
def test_few_colours_come_back_exactly_and_largest_first(space, k):
    assert dominant_colors(FLAG, k, space=space) == COLOURS


@given(
    st.dictionaries(
        st.tuples(*[st.integers(0, 255)] * 3), st.integers(1, 3000), min_size=1, max_size=24
    )
)
def test_as_many_centres_as_colours_return_them_all(widths):
    found = dominant_colors(stripes(widths, 1), len(widths))
    total = sum(widths.values())
    assert {one.rgb: one.share for one in found} == {rgb: n / total for rgb, n in widths.items()}


def test_every_form_of_an_image_gives_the_same(tmp_path):
    (path := tmp_path / "flag.png").write_bytes(encoded(FLAG))
    arrays = [FLAG.reshape(-1, 3), FLAG / 255, FLAG.astype(int), FLAG.astype(">u2") * 257]
    others = [path, str(path), encoded(FLAG), Image.open(path), da.from_array(FLAG, 2)]
    for image in (*arrays, *others, FLAG[::-1, ::-1], FLAG.tolist()):
        assert dominant_colors(image, 3) == COLOURS


def test_a_table_gives_its_channels_by_name():
    table = pd.DataFrame(FLAG.reshape(-1, 3)[:, ::-1], columns=["B", "G", "R"]).assign(x=7)
    for form in (table, pa.table(table), polars.from_pandas(table), dd.from_pandas(table, 3)):
        assert dominant_colors(form, 3) == COLOURS
    with pytest.raises(ValueError, match="r, g, b"):
        dominant_colors(table.drop(columns="R"))


def test_grey_and_alpha_arrays():
    assert dominant_colors(np.full((5, 6), 128, np.uint8)) == [((128,) * 3, "#808080", 1, "gray")]
    alpha = np.where(FLAG[..., :1] == 255, 0, 255).astype(np.uint8)
    found = dominant_colors(np.dstack([FLAG, alpha]))
    assert [(colour.rgb, colour.share) for colour in found] == [(GREEN, 0.6), (BLUE, 0.4)]


def test_one_colour_is_the_mean_of_pixels_and_not_of_distinct_colours():
    assert dominant_colors(stripes({(0, 0, 0): 9, (200, 100, 50): 1}), 1)[0].rgb == (20, 10, 5)


@pytest.mark.parametrize("space", ["rgb", "whitened", "oklab"])
def test_a_tiny_patch_of_a_far_colour_is_found(space):
    image = speckled({(200, 40, 40): 150, (40, 40, 200): 150}, height=100)
    image[:10, :10] = (0, 255, 0)
    assert dominant_colors(image, 3, space=space)[2][::2] == ((0, 255, 0), 100 / 30_000)


def test_whitening_lets_a_narrow_channel_decide():
    rng = np.random.default_rng(0)
    pixels = np.column_stack(
        [rng.normal(128, 30, 4000), np.tile([100, 104], 2000), np.zeros(4000)]
    ).astype(np.uint8)
    assert {colour.rgb[1] for colour in dominant_colors(pixels, 2)} == {102}
    assert {colour.rgb[1] for colour in dominant_colors(pixels, 2, space="whitened")} == {100, 104}


def test_oklab_has_the_values_of_css_and_returns_every_colour():
    known = [[0.62796, 0.22486, 0.12585], [0.45201, -0.03246, -0.31153], [1, 0, 0]]
    assert_allclose(oklab(np.array([0xFF0000, 0x0000FF, 0xFFFFFF], np.uint32)), known, atol=1e-4)
    codes = np.arange(0, 2**24, 251, dtype=np.uint32)
    assert_array_equal(Space("oklab").rgb(oklab(codes)) @ [65536, 256, 1], codes)


@given(st.lists(st.integers(0, 2**24 - 1) | st.integers(0, 70), max_size=60), st.integers(0, 60))
def test_counts_of_parts_merge_to_those_of_the_whole(values, cut):
    codes = np.array(values, np.uint32)
    merged = merge_counts([count_colours(codes[:cut]), count_colours(codes[cut:])])
    assert list(zip(merged.codes, merged.weights, strict=True)) == sorted(Counter(values).items())
    assert_array_equal(ColourIndex(codes).counts(), merged)


@pytest.mark.parametrize(("name", "width"), [("astronaut", 640), ("coffee", 200), ("chelsea", 40)])
def test_photographs_fit_as_well_as_by_clustering_every_pixel(shared_data, name, width):
    image = Image.open(shared_data / f"images/{name}.png").convert("RGB")
    pixels = np.asarray(image.resize((width, width), Image.Resampling.LANCZOS)).reshape(-1, 3)
    colours = dominant_colors(pixels, 8)
    palette = np.array([colour.rgb for colour in colours], float)
    peer = KMeans(8, random_state=0).fit(pixels.astype(np.float32)).cluster_centers_
    assert squared_error(pixels, palette) <= 1.002 * squared_error(pixels, peer.round())
    shares = np.bincount(vq(pixels.astype(float), palette)[0]) / len(pixels)
    assert_allclose([colour.share for colour in colours], shares, atol=0.005)


@pytest.mark.parametrize("k", [8, 256])
def test_the_error_is_below_that_of_each_of_pillows_quantisers(shared_data, k):
    image = Image.open(shared_data / "images/coffee.png").convert("RGB").reduce(2)
    colours, pixels = dominant_colors(image, k), np.asarray(image)
    assert len({colour.rgb for colour in colours}) == k
    error = squared_error(pixels, [colour.rgb for colour in colours])
    for method in ("MEDIANCUT", "MAXCOVERAGE", "FASTOCTREE"):
        theirs = image.quantize(k, Image.Quantize[method]).getpalette()
        assert error < squared_error(pixels, np.reshape(theirs, (-1, 3)))


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (FLAG, {"k": 0}, "whole number from 1"),
        (FLAG, {"space": "oklap"}, "oklab"),
        (FLAG, {"value_range": 100}, "Give 1, 255 or 65535"),
        (FLAG.astype(np.uint16), {}, "value_range"),
        (FLAG.T[:, :, [0] * 5], {}, "along the last axis"),
        (np.zeros((2, 2, 4), np.uint8), {}, "Transparent"),
        (np.zeros((0, 3), np.uint8), {}, "no pixel"),
        (b"not an image", {}, "not a readable image"),
        (png_claiming(10**5, 10**5), {}, "over 134 megapixels"),
        ("absent.png", {}, "absent.png"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(image, options, message):
    with pytest.raises(ValueError, match=message):
        dominant_colors(image, **options)
