"""report.html in real headless Chromium."""

import shutil
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from jobs.demo import messages
from tests.report.samples import SPELT

LAPTOP, PHONE = {"width": 1366, "height": 768}, {"width": 390, "height": 844}
TITLES = {
    "text": ["Silhouette", "Inertia by pass", "Clusters against known", "Similarity of centres"],
    "chosen": ["Inertia by k", "Silhouette by k"],
    "reduced": ["Explained variance", "Loadings of PC1"],
    "tree": ["Dendrogram"],
    "images": ["Before and after recolouring"],
    "drifted": ["Since the earlier result"],
    "assigned": ["Silhouette"],
    "unplaced": [],
    "unquoted": [],
    "line": [],
    "single": [],
}


expect.set_options(timeout=60_000)  # Only a failure waits so long, or a very busy machine.


@pytest.fixture(scope="module")
def browser():
    found = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if not found:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=found) as one:
        yield one


@pytest.fixture
def report(browser, results):
    """Opens a result's report. The test fails on any message, dialog or request of the page."""

    @contextmanager
    def watched(name):
        address, events = Path(results(name).path, "report.html").as_uri(), []
        with browser.new_page(viewport=LAPTOP, offline=True) as page:
            for event in ("console", "pageerror", "dialog", "request"):
                page.on(event, lambda what: events.append(getattr(what, "url", what)))
            page.goto(address)
            drawn(page)
            yield page
        assert events == [address]

    with ExitStack() as stack:
        yield lambda name: stack.enter_context(watched(name))


def drawn(page):
    """Wait until the pictures have followed their boxes' sizes, which takes two frames."""
    for _ in range(3):
        page.evaluate("new Promise(requestAnimationFrame)")


def lone_point(page):
    """Return the window position, and the place in the sample, of a row that no name covers."""
    return page.evaluate("""() => {
        const { left, top } = byId("map").getBoundingClientRect();
        const places = map.points.map(([x, y]) => [Math.round(left + x), Math.round(top + y)]);
        const at = places.findIndex(([clientX, clientY], row) =>
            map.under({ clientX, clientY }).row === row);
        return [...places[at], at];
    }""")


@pytest.mark.parametrize("name", TITLES)
def test_each_kind_of_report_is_whole_at_both_widths(report, results, name):
    page, summary = report(name), results(name).summary
    assert summary["verdict"]["text"] in page.inner_text("header")
    assert page.text_content("#repeat") == summary["repeat"]
    assert page.locator("#list .cluster").count() == summary["k"]
    for title in [*TITLES[name], "Time by stage"]:
        expect(page.get_by_role("heading", name=title).first).to_be_visible()
    page.locator("#list .cluster").last.click()
    expect(page.locator("#detail h2")).to_have_text(summary["clusters"][-1]["name"])
    for size in (LAPTOP, PHONE):
        page.set_viewport_size(size)
        drawn(page)
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
        assert page.locator("#map .name").count() == 1
        assert not {"NaN", "undefined", "None"} & set(page.inner_text("body").split())


def test_hovering_shows_the_row_and_clicking_opens_its_cluster(report, results):
    page, result = report("text"), results("text")
    x, y, at = lone_point(page)
    row = result.pictures()["map"]["points"]["row"][at]
    cluster = result.cluster(result.labels()["cluster"][row].as_py())
    page.mouse.move(x, y)
    opening = messages()["text"][row].as_py()[:100]
    expect(page.locator("#tip")).to_contain_text(f"Row {row}: {opening}")
    expect(page.locator("#tip")).to_contain_text(cluster["name"])

    page.mouse.click(x, y)
    detail = page.locator("#detail")
    for part in [*cluster["terms"], cluster["typical"][0]["text"], "Borderline rows"]:
        expect(detail).to_contain_text(part)
    detail.locator(".cluster").first.click()
    expect(detail.locator("h2")).not_to_have_text(cluster["name"])
    page.keyboard.press("Escape")
    expect(page.locator("#list .cluster:visible")).to_have_count(6)


def test_search_finds_a_term_that_is_in_no_name(report, results):
    page, clusters = report("text"), results("text").clusters
    term = clusters[2]["terms"][6]
    having = [one["name"] for one in clusters if term in " ".join(one["terms"])]
    page.fill("#search", term.upper())
    expect(page.locator("#list .cluster:visible")).to_contain_text(having)
    expect(page.locator("#list .cluster:visible")).to_have_count(len(having))
    expect(page.locator("#map .name")).to_have_count(len(having))
    page.fill("#search", "nothing-like-it")
    expect(page.locator("#found")).to_have_text("Found 0 of 6.")


def test_a_thousand_clusters_can_be_searched_opened_and_zoomed(report, results):
    page = report("thousand")
    assert 10 < page.locator("#map .name").count() <= 60
    page.fill("#search", "987")
    page.locator("#list .cluster:visible", has=page.get_by_text("987", exact=True)).click()
    expect(page.locator("#detail h2")).to_have_text(results("thousand").cluster(987)["name"])
    gap = "Math.abs(map.centres[0][0] - map.centres[987][0])"
    before = page.evaluate(gap)
    page.click("#zoom-in")
    assert page.evaluate(gap) == pytest.approx(2 * before, rel=0.05)
    expect(page.locator("#map .name")).to_contain_text(["987"])


def test_two_features_get_their_own_axes_and_shaded_regions(report):
    page = report("plane")
    assert {"measure_0", "measure_1", "5,000"} <= {*page.locator("#map text").all_text_contents()}
    corners = page.evaluate("""() => {
        const { left, right, top, bottom } = map.box;
        const pen = new OffscreenCanvas(2000, 2000).getContext("2d", { willReadFrequently: true });
        pen.drawImage(map.canvas, 0, 0);
        return [left + 4, right - 4].flatMap((x) =>
            [top + 4, bottom - 4].map((y) => pen.getImageData(x, y, 1, 1).data.join()));
    }""")
    assert len(set(corners)) == 4


def test_images_are_shown_before_and_after_with_their_swatches(report):
    page = report("images")
    widths = page.locator("img").evaluate_all("all => all.map((image) => image.naturalWidth)")
    assert widths == [60] * 4
    expect(page.locator("#previews")).to_contain_text("<img src=x onerror=ran=1>.png")
    strip = page.locator(".strip").first.locator("rect").all()
    assert [float(one.get_attribute("x")) for one in strip] == pytest.approx([0, 1 / 2, 5 / 6])
    page.locator("#list .cluster").first.click()
    expect(page.locator(".swatch")).to_have_css("background-color", "rgb(200, 30, 30)")


@pytest.mark.parametrize("name", ["hostile text", "hostile table"])
def test_hostile_text_is_shown_and_never_runs(report, name):
    page = report(name)
    x, y, _ = lone_point(page)
    page.mouse.click(x, y)
    for part in ("#tip", "#detail blockquote", ".grid thead"):
        assert SPELT in page.locator(part).first.text_content()
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == 2
    assert page.evaluate("typeof ran") == "undefined"
    assert not {"\x1b", "\x9b", "\u202e"} & set(page.content())
