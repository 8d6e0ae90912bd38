"""Dominant colours against scikit-learn and Pillow, and a pixel table against copying it."""

import json
import sys
from functools import cache, partial
from operator import itemgetter
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image, features
from scipy.cluster.vq import vq
from threadpoolctl import threadpool_limits

from benchmarks.harness import COMMAND, SCRATCH, SHARED, compare, report, run, timed
from daskcluster import dominant_colors

_LOOPED = 100  # scikit-learn's loop is timed on this many of the photographs.
_COPY = """
import sys, pathlib, concurrent.futures, os, pyarrow.parquet as pq
source, out = map(pathlib.Path, sys.argv[1:])
out.mkdir(exist_ok=True)
def copy(path):
    pq.write_table(pq.read_table(path, use_threads=False), out / path.name)
with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
    list(pool.map(copy, sorted(source.iterdir())))
"""


@cache
def originals():
    paths = sorted((SHARED / "data/images").iterdir())
    return {path.stem: Image.open(path).convert("RGB") for path in paths}


def enlarged(name, pixels):
    """Resampling fills in colours between those of the small original."""
    width = round((pixels * 4 / 3) ** 0.5)
    return originals()[name].resize((width, width * 3 // 4), Image.Resampling.LANCZOS)


def squared_error(pixels, palette):
    """Return the mean over all pixels of the squared distance to the nearest of `palette`."""
    codes, counts = np.unique(pixels.astype(np.uint32) @ [65536, 256, 1], return_counts=True)
    colours = np.column_stack([codes >> 16, codes >> 8 & 255, codes & 255]).astype(float)
    return vq(colours, np.asarray(palette, float))[1] ** 2 @ counts / counts.sum()


def scikit_learn_palette(pixels, k):
    from sklearn.cluster import KMeans

    return KMeans(k, random_state=0).fit(pixels.astype(np.float32)).cluster_centers_


def large_photographs(size=12e6):
    for name in ("astronaut", "coffee"):
        one_photograph(name, enlarged(name, size))


def one_photograph(name, image):
    array = np.asarray(image)
    pixels = array.reshape(-1, 3)
    methods = [Image.Quantize.MEDIANCUT, Image.Quantize.MAXCOVERAGE, Image.Quantize.FASTOCTREE]
    methods += [Image.Quantize.LIBIMAGEQUANT] * features.check_feature("libimagequant")
    for k in (8, 256):
        ours, colours = timed(lambda k=k: dominant_colors(array, k), repeat=3)
        error = squared_error(pixels, [colour.rgb for colour in colours])
        what = f"dominant_colors, {name}, {len(pixels) / 1e6:.0f} megapixels, k={k}"
        if k == 8:
            peer, centres = timed(lambda: scikit_learn_palette(pixels, 8))
            note = f"error {error / squared_error(pixels, centres) - 1:+.2%}"
            compare(what, ours, "scikit-learn", peer, "15x; error +0.2% at most", note)
        seconds, errors = {}, []
        for method in methods:
            seconds[method], reduced = timed(lambda k=k, m=method: image.quantize(k, m))
            # Pillow's palette is given the best use: each pixel takes its nearest colour.
            theirs = squared_error(pixels, np.reshape(reduced.getpalette(), (-1, 3)))
            errors.append(f"{error / theirs - 1:+.0%} on {method.name.lower()}")
        note = f"error {', '.join(errors)}"
        compare(what, ours, "median cut", seconds[methods[0]], "faster; lower error", note)


def small_photographs(count):
    """Write crops of the photographs, of many places and sizes, as JPEGs of 256 by 192."""
    folder = SCRATCH / f"photographs-{count}"
    folder.mkdir(parents=True, exist_ok=True)
    rng, sources = np.random.default_rng(0), list(originals().values())
    for at in range(count):
        source = sources[at % len(sources)]
        width, height = np.array(source.size) * rng.uniform(0.4, 1)
        left, top = rng.uniform(0, source.width - width), rng.uniform(0, source.height - height)
        box = left, top, left + width, top + height
        source.resize((256, 192), Image.Resampling.LANCZOS, box).save(
            folder / f"{at}.jpg", quality=90
        )
    return folder


def pixels_of(path):
    return np.asarray(Image.open(path)).reshape(-1, 3)


def per_image(count=1000):
    folder, out = small_photographs(count), SCRATCH / "per-image-result"
    command = [*COMMAND, "image", folder, "-o", out, "-k", 8, "--per-image", "--overwrite"]
    ours = min(run([*command, "--quiet"]).seconds for _ in range(2))
    palettes = pq.read_table(out / "labels")["palette"].to_pylist()
    paths = [folder / f"{at}.jpg" for at in range(min(count, _LOOPED))]

    def loop(threads):
        with threadpool_limits(threads):
            return [scikit_learn_palette(pixels_of(path), 8) for path in paths]

    scikit_learn_palette(pixels_of(paths[0]), 8)  # Pays for the import.
    peer, theirs = min((timed(partial(loop, threads)) for threads in (None, 1)), key=itemgetter(0))
    own = [[colour["rgb"] for colour in palette] for palette in palettes[: len(paths)]]
    error, their_error = (
        sum(map(squared_error, map(pixels_of, paths), found, strict=True))
        for found in (own, theirs)
    )
    note = f"error {error / their_error - 1:+.2%}; the loop is scaled from {len(paths)} of them"
    what = f"image --per-image, {count:,} photographs of 256 by 192, k=8, start-up included"
    compare(what, ours, "a scikit-learn loop", peer * count / len(paths), "5x", note)


def pixel_table(rows):
    """Write enlarged photographs as Parquet files of about 10 million pixels."""
    folder = SCRATCH / f"pixels-{rows}"
    if not folder.exists():
        unfinished = folder.with_suffix(".unfinished")
        unfinished.mkdir(parents=True, exist_ok=True)
        for at in range(20):
            image = enlarged([*originals()][at % 4], rows / 20 * (1.01 + at / 100))
            channels = [np.asarray(band).ravel()[: rows // 20] for band in image.split()]
            pq.write_table(pa.table(channels, list("rgb")), unfinished / f"part-{at}.parquet")
        unfinished.rename(folder)
    return folder


def parquet_to_parquet(rows=200_000_000):
    folder = pixel_table(rows)
    with TemporaryDirectory(dir=SCRATCH) as out:
        ours = run([*COMMAND, "image", folder, "-o", f"{out}/result", "-k", 8, "--json", "--quiet"])
        copy = run([sys.executable, "-c", _COPY, folder, f"{out}/copy"])
    figure = (
        f"{ours.seconds / copy.seconds:.2f}x the time of reading and rewriting it "
        f"({ours.seconds:.3g} s against {copy.seconds:.3g} s), in {ours.peak_bytes / 1e9:.2f} GB; "
        f"{json.loads(ours.stdout)['features']['distinct_colors']:,} colours"
    )
    report(f"image, a table of {rows:,} pixels, k=8", figure, "2x at most; 2 GB")


BENCHMARKS = [large_photographs, per_image, parquet_to_parquet]
