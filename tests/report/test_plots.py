from xml.etree import ElementTree

import dask.array as da
import matplotlib
import numpy as np
import pytest
import sklearn.cluster
from matplotlib.text import Text
from PIL import Image
from sklearn.metrics import silhouette_score

import daskcluster as dc
from daskcluster import plot
from daskcluster.errors import InputError
from jobs.demo import messages
from tests.report.samples import blobs

pytestmark = pytest.mark.filterwarnings("error::UserWarning")  # A lost glyph, a collapsed layout.

PLANE, WIDE = (blobs(columns).to_pandas().filter(like="measure_") for columns in (2, 6))


def words(figure):
    return "\n".join(text.get_text() for text in figure.findobj(Text))


def fitted(rows, k=4, **options):
    return dc.KMeans(k, random_state=0, **options).fit(rows)


def centres_in(figure):
    rings = [dots.get_offsets() for dots in figure.axes[0].collections if dots.zorder == 3]
    return sorted(np.vstack(rings).tolist())


@pytest.mark.parametrize(
    ("name", "picture", "expected"),
    [
        ("text", "scatter", "parcel"),
        ("unquoted", "scatter", "parcel"),
        ("thousand", "scatter", "39"),
        ("plane", "decision_regions", "measure_1"),
        ("text", "inertia", "pass"),
        ("chosen", "elbow", "chosen: 4"),
        ("text", "silhouette", "parcel"),
        ("reduced", "scree", "cumulative"),
        ("reduced", "loadings", "measure_5"),
        ("tree", "dendrogram", "400 leaves"),
        ("reduced", "profiles", "measure_5"),
        ("text", "top_terms", "caliper"),
        ("text", "crosstab", "billing"),
        ("text", "similarity", "cosine"),
        ("images", "palette", "#c81e1e"),
    ],
)
def test_each_picture_of_a_result(results, tmp_path, name, picture, expected):
    figure = getattr(plot, picture)(results(name).path, save=tmp_path / "picture.png")
    assert expected in words(figure)
    with Image.open(tmp_path / "picture.png") as image:
        assert np.asarray(image.convert("L")).std() > 10


@pytest.mark.parametrize("model", [dc.KMeans, sklearn.cluster.KMeans])
@pytest.mark.parametrize("picture", [plot.scatter, plot.decision_regions])
def test_an_estimators_centres_are_drawn_where_they_are(model, picture):
    model = model(4, random_state=0).fit(PLANE)
    figure = picture(model, PLANE)
    np.testing.assert_allclose(centres_in(figure), sorted(model.cluster_centers_.tolist()), atol=1)
    assert figure.axes[0].get_xlabel() == "measure_0"


def test_three_dimensions(results):
    for figure in (
        plot.scatter(results("reduced"), dimensions=3),
        plot.scatter(fitted(WIDE), WIDE, dimensions=3),
    ):
        assert figure.axes[0].get_zlabel().startswith("component 3")
        assert figure._repr_png_().startswith(b"\x89PNG")


def test_dask_rows_on_a_cluster(client):
    rows = da.from_array(PLANE.to_numpy(), chunks=(150, 2))
    model = fitted(rows)
    expected = sorted(model.cluster_centers_.tolist())
    np.testing.assert_allclose(centres_in(plot.scatter(model, rows)), expected, atol=1)


def test_iterations_and_inertia_follow_the_fit():
    rows = np.random.default_rng(0).uniform(size=(300, 2))
    model = fitted(rows, 5, init=rows[:5] / 10, tol=0)
    figure, history = plot.iterations(model, rows), model.inertia_history_
    assert len(history) > len(figure.axes) == 6
    assert figure.axes[-1].get_title("left") == f"Pass {len(history)}, inertia {history[-1]:.5g}"
    ends = [trail.get_xydata()[-1] for trail in figure.axes[-1].lines]
    np.testing.assert_allclose(ends, model.cluster_centers_, atol=1e-3)
    np.testing.assert_array_equal(plot.inertia(model).axes[0].lines[0].get_ydata(), history)


def test_quality_of_an_estimator():
    model, kinds = fitted(WIDE), blobs(6)["kind"].to_pylist()
    assert f"{silhouette_score(WIDE, model.labels_):.3f}" in words(plot.silhouette(model, WIDE))
    counts = [int(text.get_text()) for text in plot.crosstab(model, kinds).axes[0].texts]
    assert sorted(counts) == sorted(np.unique(kinds, return_counts=True)[1])
    gap = np.linalg.norm(model.cluster_centers_[0] - model.cluster_centers_[1])
    assert f"{gap:,.0f}" in words(plot.similarity(model, WIDE))
    assert "chosen: 4" in words(plot.elbow(dc.choose_k(PLANE, range(2, 7))))


def test_profiles_of_an_estimator_are_standard_scores():
    model = fitted(WIDE)
    [ax] = plot.profiles(model, WIDE, clusters=[2]).axes
    scores = (WIDE[model.labels_ == 2].mean() - WIDE.mean()) / WIDE.std(ddof=0)
    bars = {
        tick.get_text(): bar.get_width()
        for tick, bar in zip(ax.get_yticklabels(), ax.patches, strict=True)
    }
    assert bars == pytest.approx(scores.to_dict())


def test_terms_and_map_of_an_estimator_on_text():
    vectorizer = dc.TfidfVectorizer(stop_words="english")
    rows = vectorizer.fit_transform(messages()["text"].to_pylist())
    model = fitted(rows, 6, metric="cosine")
    firsts = {ax.get_yticklabels()[0].get_text() for ax in plot.top_terms(model, vectorizer).axes}
    assert "battery" in firsts
    assert len(firsts) == len(centres_in(plot.scatter(model, rows))) == 6


def test_scree_and_dendrogram_of_estimators():
    pca, tree = dc.IncrementalPCA(3).fit(WIDE), dc.AgglomerativeClustering(4).fit(WIDE)
    each = plot.scree(pca).axes[0].lines[0].get_ydata()
    np.testing.assert_allclose(each, 100 * pca.explained_variance_ratio_)
    cut = plot.dendrogram(tree).axes[0].lines[0].get_ydata()[0]
    assert sum(tree.linkage_matrix_[:, 2] > cut) == 3
    assert len(centres_in(plot.decision_regions(tree.fit(PLANE), PLANE))) == 4


def test_the_palette_of_one_image():
    pixels = np.repeat([[[0, 0, 255], [255, 0, 0]]], [1, 3], axis=1).astype(np.uint8)
    [ax] = plot.palette(dc.dominant_colors(pixels, 2)).axes
    bars = [(bar.get_facecolor(), bar.get_height()) for bar in ax.patches]
    assert bars == [((1, 0, 0, 1), 0.75), ((0, 0, 1, 1), 0.25)]


@pytest.mark.parametrize("picture", [plot.scatter, plot.profiles, plot.crosstab, plot.silhouette])
def test_hostile_text_stays_text_in_svg(results, tmp_path, picture):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        picture(results("hostile table"), save=tmp_path / "picture.svg")
    shown = "".join(ElementTree.parse(tmp_path / "picture.svg").getroot().itertext())
    assert r"$\bad{$<b>\x1b[2J" in shown


def test_a_result_shows_itself_in_a_notebook(results):
    view = ElementTree.fromstring(results("hostile table")._repr_html_().replace("<br>", ""))
    assert len(view.findall("table/tr")) == 1 + 4
    assert r"$\bad{$<b>\x1b[2J" in "".join(view.itertext())
    assert "mathjax_ignore" in view.get("class")


@pytest.mark.parametrize(
    ("draw", "remedy"),
    [
        (lambda results: plot.elbow(results("text")), "-k auto"),
        (lambda results: plot.dendrogram(results("text")), "--method ward"),
        (lambda results: plot.scree(results("plane")), "--pca"),
        (lambda results: plot.crosstab(results("tree")), "--truth"),
        (lambda results: plot.palette(results("text")), "image"),
        (lambda results: plot.top_terms(results("plane")), "Only text"),
        (lambda results: plot.silhouette(results("single")), "no silhouette"),
        (lambda results: plot.decision_regions(results("tree")), "--pca 2"),
        (lambda results: plot.scatter(results("plane"), dimensions=3), "dimensions=2"),
        (lambda results: plot.top_terms(results("text"), clusters=[6]), "from 0 to 5"),
        (lambda results: plot.iterations(results("plane"), PLANE), "KMeans"),
        (lambda _: plot.scatter(dc.KMeans(2), PLANE), "fitted"),
        (lambda _: plot.scatter(fitted(PLANE)), "as X"),
    ],
)
def test_a_picture_that_cannot_be_drawn_says_what_to_do(results, draw, remedy):
    with pytest.raises(InputError, match=remedy):
        draw(results)
