"""Decoding gives the colours that a viewer shows. The viewer here is Chromium."""

import shutil
from base64 import b64decode, b64encode

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageCms, features

from daskcluster.io.images_decoding import NOT_READABLE, TOO_LARGE, UnusableImageError, decode
from daskcluster.kernels.colours import TRANSPARENT
from tests.images.samples import BLUE, GREEN, RED, WHITE, encoded, png_claiming, stripes

DRAW = """async ([content, colorSpaceConversion, step]) => {
    const blob = new Blob([Uint8Array.fromBase64(content)]);
    const image = await createImageBitmap(blob, {colorSpaceConversion});
    const canvas = new OffscreenCanvas(image.width, image.height)
        .getContext("2d", {willReadFrequently: true});
    canvas.drawImage(image, 0, 0);
    const rows = [];
    for (let y = 0; y < image.height; y += step)
        rows.push(new Uint8Array(canvas.getImageData(0, y, image.width, 1).data).toBase64());
    return rows;
}"""


@pytest.fixture(scope="module")
def viewer():
    """Returns the RGBA pixels that Chromium draws for a file's bytes, in every `step`th row."""
    from playwright.sync_api import sync_playwright

    found = shutil.which("chromium") or shutil.which("chromium-browser")
    if not found:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=found) as one:
        page = one.new_page()

        def shown(content, conversion="default", step=1):
            rows = page.evaluate(DRAW, [b64encode(content).decode(), conversion, step])
            return np.array(
                [np.frombuffer(b64decode(row), np.uint8).reshape(-1, 4) for row in rows]
            )

        yield shown


def rgb_of(content):
    codes = decode(content).codes.astype(int)
    return np.stack([codes >> 16 & 255, codes >> 8 & 255, codes & 255], axis=-1)


def test_every_png_of_the_suite_is_as_the_viewer_decodes_it(shared_data, viewer):
    files = sorted(shared_data.glob("pngsuite/*.png"))
    assert len(files) == 161
    for file in files:
        content = file.read_bytes()
        shown = viewer(content, "none")  # Viewers disagree on gAMA, so it is not applied.
        codes, alpha = decode(content)
        assert_array_equal(codes == TRANSPARENT, shown[..., 3] == 0, file.name)
        alpha = np.where(codes == TRANSPARENT, 0, 255 if alpha is None else alpha)
        assert np.abs(alpha.astype(int) - shown[..., 3]).max() <= 1, file.name
        # A canvas stores colours multiplied by alpha, so faint pixels come back coarser.
        difference = np.abs(rgb_of(content) - shown[..., :3]) * (shown[..., 3:] / 255)
        assert difference.max() <= 1, file.name


def test_every_jpeg_is_as_the_viewer_shows_it(shared_data, viewer):
    files = [*shared_data.glob("jpeg/*.jpg"), *shared_data.glob("images/*")]
    assert len(files) == 13
    for file in files:  # With all orientations, CMYK, and Adobe RGB in rocket.jpg.
        content = file.read_bytes()
        shown = viewer(content, step=25)[..., :3]
        assert np.abs(rgb_of(content)[::25] - shown).mean() < 1, file.name


def test_the_eight_orientations_of_a_photograph_are_one_upright_picture(shared_data):
    pictures = [rgb_of(file.read_bytes())[::8, ::8] for file in shared_data.glob("jpeg/Land*.jpg")]
    assert [picture.shape for picture in pictures] == [(150, 225, 3)] * 8
    # They differ in compression, and in a numeral drawn on each.
    assert all(np.median(np.abs(picture - pictures[0])) <= 2 for picture in pictures)


@pytest.mark.parametrize("kind", ["png", "tiff", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_undone_in_other_formats(kind, orientation):
    upright = np.arange(18, dtype=np.uint8).reshape(2, 3, 3) * 14
    turned = upright.swapaxes(0, 1) if orientation > 4 else upright
    rows, columns = [(1, 1), (1, -1), (-1, -1), (-1, 1)][(orientation - 1) % 4]
    stored = turned[::columns, ::rows] if orientation > 4 else turned[::rows, ::columns]
    exif = Image.Exif()
    exif[0x0112] = orientation
    assert_array_equal(rgb_of(encoded(stored, kind, exif=exif, lossless=True)), upright)


def test_an_icc_profile_is_applied(shared_data, viewer):
    adobe_rgb = Image.open(shared_data / "images/rocket.jpg").info["icc_profile"]
    stored = stripes({(200, 60, 40): 1, (60, 160, 90): 1})
    content = encoded(stored, icc_profile=adobe_rgb)
    assert np.abs(rgb_of(content) - stored).max() > 20
    assert np.abs(rgb_of(content) - viewer(content)[..., :3]).max() <= 1


def test_an_srgb_or_damaged_profile_changes_nothing():
    stored = stripes({(200, 60, 40): 1, (1, 2, 3): 1})
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for profile in (srgb, srgb[:100], b"nonsense"):
        assert_array_equal(rgb_of(encoded(stored, icc_profile=profile)), stored)


@pytest.mark.parametrize("kind", ["png", "gif", "bmp", "ppm", "tiff", "webp", "jpeg2000", "qoi"])
def test_lossless_formats_give_the_stored_colours(kind):
    stored = stripes({RED: 3, GREEN: 2, BLUE: 1})
    assert_array_equal(rgb_of(encoded(stored, kind, lossless=True)), stored)


@pytest.mark.skipif(not features.check("avif"), reason="this Pillow has no AVIF")
def test_avif_gives_its_colour():
    assert np.abs(rgb_of(encoded(stripes({GREEN: 16}, 16), "avif")) - GREEN).max() <= 3


@pytest.mark.parametrize("kind", ["png", "tiff", "ppm"])
def test_16_bit_grey_is_scaled_and_not_clipped(kind):
    content = encoded(np.array([[0, 257 * 100, 65535]], np.uint16), kind)
    assert rgb_of(content).tolist() == [[[0] * 3, [100] * 3, [255] * 3]]


def test_cmyk_without_a_profile_is_ink_on_white():
    image = Image.frombytes("CMYK", (2, 1), bytes([0, 255, 255, 0, 0, 0, 0, 0]))
    assert_array_equal(rgb_of(encoded(image, "tiff")), [[RED, WHITE]])


def test_an_animation_gives_its_first_frame():
    later = [Image.fromarray(stripes({BLUE: 2}))]
    content = encoded(stripes({RED: 2}), "gif", save_all=True, append_images=later)
    assert_array_equal(rgb_of(content), stripes({RED: 2}))


@pytest.mark.parametrize("mode", ["RGBA", "P"])
def test_an_image_of_many_strips_is_whole(mode):
    entries = np.random.default_rng(0).integers(0, 3, (700, 500), np.uint8)
    image = Image.fromarray(entries)
    image.putpalette([*RED, *GREEN, *BLUE])
    image.info["transparency"] = 1
    expected = np.array([0xFF0000, TRANSPARENT, 0x0000FF])[entries]
    assert_array_equal(decode(encoded(image.convert(mode), compress_level=0)).codes, expected)


def test_damage_and_gigapixels_have_their_reasons():
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    cut_off = [encoded(noise, kind)[:1500] for kind in ("png", "jpeg")]
    for content in (b"", b"not an image", b"%!PS-Adobe-3.0 EPSF-3.0\n", *cut_off):
        with pytest.raises(UnusableImageError, match=NOT_READABLE):
            decode(content)
    with pytest.raises(UnusableImageError, match=TOO_LARGE):
        decode(png_claiming(100_000, 100_000))
    with pytest.raises(UnusableImageError, match=TOO_LARGE), pytest.warns(RuntimeWarning):
        decode(png_claiming(12_000, 12_000))
