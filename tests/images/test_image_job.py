"""The image command on folders of files and on columns of encoded images."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from daskcluster import assign, cluster_images, dominant_colors, load_result
from daskcluster.io.storage import write_bytes
from tests.images.samples import BLUE, GREEN, RED, WHITE, encoded, png_claiming, speckled, stripes

PICTURES = {
    "_DSC1.PNG": stripes({RED: 6, GREEN: 2}),
    "a/flag.png": stripes({RED: 1, BLUE: 3}),
    "b/flag.png": stripes({RED: 1, GREEN: 3}),
}


def save(files, folder="photos"):
    for name, content in files.items():
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else encoded(content))
    return folder


@pytest.fixture(autouse=True)
def _photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(PICTURES)


def run(source="photos", k=3, output="out", **settings):
    return cluster_images(source, output, k, **{"report": False, **settings})


def shares(row):
    return {tuple(colour["rgb"]): colour["share"] for colour in row["palette"]}


def test_a_folder_gets_one_palette_and_a_row_for_each_image(command):
    status, stdout, _ = command("image", "photos", "-o", "out", "-k", 3)
    assert status == 0
    assert "3 images in 3 colours" in stdout
    assert re.search(r"32 +50.0% .* #ff0000 red", stdout)
    result = load_result("out")
    assert [(one["rgb"], one["hex"], one["name"], one["size"]) for one in result.clusters] == [
        ([*RED], "#ff0000", "red", 32),
        ([*GREEN], "#008000", "green", 20),
        ([*BLUE], "#0000ff", "blue", 12),
    ]
    rows = result.labels().to_pylist()
    assert [(row["path"], row["cluster"], row["width"], row["height"]) for row in rows] == [
        ("_DSC1.PNG", 0, 8, 4),
        ("a/flag.png", 2, 4, 4),
        ("b/flag.png", 1, 4, 4),
    ]
    assert rows[1]["palette"] == [
        {"cluster": 2, "rgb": [*BLUE], "hex": "#0000ff", "name": "blue", "share": 0.75},
        {"cluster": 0, "rgb": [*RED], "hex": "#ff0000", "name": "red", "share": 0.25},
    ]
    assert "image" not in rows[0]
    assert Path("out/report.html").read_text().count("data:image/jpeg") == 3


def test_a_terminal_shows_swatches(command, monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    for name, value in {"FORCE_COLOR": "1", "COLORTERM": "truecolor", "TERM": "xterm"}.items():
        monkeypatch.setenv(name, value)
    stdout = command("image", "photos", "-o", "out", "-k", 3, "--per-image", "--no-report")[1]
    assert "\x1b[48;2;0;128;0m    \x1b[0m #008000 green" in stdout
    assert f"\x1b[48;2;0;0;255m{' ' * 30}\x1b[0m\x1b[48;2;255;0;0m{' ' * 10}\x1b[0m a/" in stdout


def test_unusable_files_keep_their_rows_and_others_are_listed(command):
    clear = np.zeros((2, 2, 4), np.uint8)
    bad = {"c.jpg": b"text", "d.png": png_claiming(10**5, 10**5), "e.png": clear, "f.png": b""}
    save(bad | {"notes.txt": b"text", ".DS_Store": b""})
    status, stdout, _ = command("image", "photos", "-o", "out", "-k", 3, "--recolor")
    assert status == 0
    assert stdout.count("notes.txt: not a known image format") == 1
    assert ".DS_Store: hidden" in stdout
    result = load_result("out")
    rows = result.labels().to_pylist()[3:]
    assert [(row["cluster"], row["distance"], row["palette"]) for row in rows] == [
        (-1, None, [])
    ] * 4
    reasons = ["not a readable image", "over 134 megapixels", "transparent", "not a readable image"]
    assert [row["reason"] for row in rows] == reasons
    assert sum(result.summary["unassigned"].values()) == 4
    assert sum(cluster["size"] for cluster in result.clusters) == 64


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"huge.png": png_claiming(10**5, 10**5)}, "huge.png, is over 134 megapixels"),
        ({"cut.jpg": b"\xff\xd8\xff"}, "cut.jpg, is not a readable image"),
        ({"clear.png": np.zeros((2, 2, 4), np.uint8)}, "transparent"),
        ({"phone.heic": b"\0\0\0\x18ftypheic"}, "no image in a known format (JPEG, PNG"),
    ],
)
def test_input_with_no_usable_image_is_refused(files, message, command):
    status, _, stderr = command("image", save(files, "bad"), "-o", "out", "-k", 3)
    assert (status, message in stderr, Path("out").exists()) == (2, True, False)


def test_a_file_past_the_limit_is_refused_unread():
    with open("photos/vast.tif", "wb") as sparse:
        sparse.truncate(2**30 + 1)
    with pytest.raises(ValueError, match=r"vast\.tif is over 1 GiB"):
        run()


def test_fewer_colours_than_k_are_said_plainly():
    result = run(k=8)
    assert (result.summary["k"], result.summary["inertia"]) == (3, 0)
    assert "3 clusters, not 8" in result.summary["notes"][0]
    plain = run(save({"white.png": stripes({WHITE: 2})}, "plain"), 8, "one", report=True)
    assert plain.model.names == {0: "white"}


@pytest.mark.parametrize("space", ["rgb", "whitened", "oklab"])
def test_each_image_gets_the_palette_that_it_would_have_alone(space):
    images = {f"{at}.png": speckled({(at * 50, 9, 9): 9, (9, 200, at): 5}) for at in range(4)}
    result = run(save(images, "many"), 2, per_image=True, space=space)
    for row, image in zip(result.labels().to_pylist(), images.values(), strict=True):
        assert shares(row) == {one.rgb: one.share for one in dominant_colors(image, 2, space=space)}
    assert [one["name"] for one in result.summary["palettes"]] == list(images)


def test_pixels_are_rows_of_the_upright_image():
    exif = Image.Exif()
    exif[0x0112] = 6  # A viewer turns it clockwise.
    stored = np.array([[(*RED, 255), (*RED, 255), (*BLUE, 255)], [(0, 0, 0, 0)] * 3], np.uint8)
    folder = save({"a.png": encoded(stored, exif=exif), "b.png": b"damaged"}, "turned")
    rows = run(folder, pixels=True).labels(["path", "x", "y", "cluster", "reason"]).to_pylist()
    assert [tuple(row.values()) for row in rows] == [
        *[("a.png", 0, 0, -1, "transparent"), ("a.png", 1, 0, 0, None)],
        *[("a.png", 0, 1, -1, "transparent"), ("a.png", 1, 1, 0, None)],
        *[("a.png", 0, 2, -1, "transparent"), ("a.png", 1, 2, 1, None)],
        ("b.png", None, None, -1, "not a readable image"),
    ]


def test_pixels_written_in_batches_keep_their_order_and_own_colours(monkeypatch):
    monkeypatch.setattr("daskcluster.pipeline.images.encoder._BATCH_BYTES", 500)
    labels = run(k=2, pixels=True, per_image=True).labels()
    pixels = np.concatenate([image.reshape(-1, 3) for image in PICTURES.values()])
    assert labels["hex"].to_pylist() == [f"#{pixel.tobytes().hex()}" for pixel in pixels]


def test_recoloured_images_have_their_own_names_and_only_palette_colours():
    rgba = np.dstack([speckled({(250, 5, 5): 4}), np.tile(np.uint8([0, 255]), (20, 2))])
    save({"b/flag.bmp": encoded(PICTURES["b/flag.png"], "bmp"), f"{'é' * 120}.png": rgba})
    result = run(recolor=True)
    palette = np.array([cluster["rgb"] for cluster in result.clusters])
    rows = result.labels().to_pylist()
    assert len({row["recolored"] for row in rows}) == len([*Path("out/recolored").iterdir()]) == 5
    for row in rows:
        before, after = (
            np.asarray(Image.open(path).convert("RGBA"), int)
            for path in (f"photos/{row['path']}", f"out/{row['recolored']}")
        )
        assert_array_equal(after[..., 3], before[..., 3])
        before, after = before[before[..., 3] > 0, :3], after[after[..., 3] > 0, :3]
        assert_array_equal(after, palette[np.square(before[:, None] - palette).sum(2).argmin(1)])


def test_recolouring_takes_more_colours_than_a_png_palette_holds():
    image = np.arange(300 * 3).reshape(15, 20, 3) // [4, 256, 7] % 256
    image[..., 1] = np.arange(20)
    result = run(save({"many.png": image.astype(np.uint8)}, "many"), 300, recolor=True)
    written = Image.open(f"out/{result.labels()['recolored'][0]}")
    assert_array_equal(written.convert("RGB"), image)


@pytest.mark.parametrize("as_records", [True, False])
def test_a_column_of_encoded_images_is_as_a_folder(as_records):
    cells = [{"bytes": encoded(image), "path": "../../x.png"} for image in PICTURES.values()]
    cells += [{"bytes": None, "path": "elsewhere.png"}, None]
    column = cells if as_records else [cell and cell["bytes"] for cell in cells]
    table = pa.table({"picture": column, "label": [7, 8, 9, 9, 9]})
    pq.write_table(table, "train.parquet")
    result = run("train.parquet", recolor=True, truth="label")
    labels = result.labels()
    assert labels.select(table.column_names).equals(table)
    assert labels["cluster"].to_pylist() == [0, 2, 1, -1, -1]
    assert labels["palette"][:3] == run(output="files").labels()["palette"]
    assert result.summary["crosstab"]["classes"] == ["7", "8", "9"]
    assert len([*Path("out/recolored").iterdir()]) == 3
    by_pixel = run("train.parquet", output="pixels", pixels=True).labels()
    assert by_pixel["label"].to_pylist() == [7] * 32 + [8] * 16 + [9] * 18
    assert "picture" not in by_pixel.column_names


def test_assign_weighs_new_images_by_their_pixels():
    model = run(recolor=True).model
    new = save({"sea.png": stripes({(0, 0, 250): 9, RED: 1})}, "new")
    result = assign(new, "labelled", "out", report=False)
    assert [cluster["size"] for cluster in result.clusters] == [4, 0, 36]
    assert result.summary["inertia"] == pytest.approx(36 * 25)
    [row] = result.labels().to_pylist()
    assert (row["cluster"], shares(row)) == (2, {BLUE: 0.9, RED: 0.1})
    assert row["distance"] == pytest.approx((0.9 * 25) ** 0.5)
    assert Image.open(f"labelled/{row['recolored']}").convert("RGB").getpixel((0, 0)) == BLUE
    images = [Path("new/sea.png"), encoded(stripes({GREEN: 1})), b"damaged"]
    assert model.predict(images).tolist() == [2, 1, -1]
    with pytest.raises(ValueError, match="paths or bytes"):
        model.predict(np.array([RED]))


def test_append_labels_each_new_file_once():
    run()
    assign("photos", "labelled", "out", append=True, report=False)
    save({"c.png": stripes({BLUE: 1})})
    for _ in range(2):
        result = assign("photos", "labelled", "out", append=True, report=False)
    found = {row["path"]: row["cluster"] for row in result.labels().to_pylist()}
    assert found == {"_DSC1.PNG": 0, "a/flag.png": 2, "b/flag.png": 1, "c.png": 2}
    assert len(result.labels()) == 4


def test_colours_keep_their_ids_when_shares_and_the_space_change():
    run()
    save({"c.png": stripes({BLUE: 50, WHITE: 20})})
    result = run(k=4, output="next", previous="out", space="oklab")
    assert result.model.names == {0: "red", 1: "green", 2: "blue", 3: "white"}


def test_a_cluster_gives_what_threads_give(client):
    images = {f"{at}.png": speckled({RED: 9, (9, at * 30, 200): 5}, seed=at) for at in range(6)}
    settings = {"per_image": True, "recolor": True, "space": "whitened"}
    save(images | {"7.png": b"damaged"}, "many")
    near = run("many", 4, scheduler="threads", **settings)
    far = run("many", 4, "far", scheduler=client.scheduler.address, block_size=1000, **settings)
    assert far.labels().equals(near.labels())
    assert far.clusters == near.clusters
    for path in near.labels()["recolored"].drop_null().to_pylist():
        assert Path("far", path).read_bytes() == Path("out", path).read_bytes()


def test_images_are_read_from_and_recoloured_into_s3(s3_bucket):
    for name, image in PICTURES.items():
        write_bytes(f"{s3_bucket}/photos/{name}", encoded(image))
    labels = run(f"{s3_bucket}/photos", output=f"{s3_bucket}/out", recolor=True).labels()
    assert labels.equals(run(recolor=True).labels())
    redrawn = dominant_colors(f"{s3_bucket}/out/{labels['recolored'][1]}")
    assert redrawn == dominant_colors(PICTURES["a/flag.png"])


def test_every_file_of_the_public_suites_is_placed(shared_data):
    result = run([shared_data / "pngsuite", shared_data / "jpeg"], 8)
    assert (result.summary["rows"], result.summary["unassigned"]) == (170, {})
