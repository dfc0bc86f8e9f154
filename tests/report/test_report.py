"""The report's files, and its page in headless Chromium."""

import csv
import json

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from piq_hw import explore, simulate, write_report
from piq_hw.toolchain.programs import find_program
from tests.exploration.tiny import edited_target, piq, tiny_checkpoint
from tests.firmware.test_page import FLAGS
from tests.samples import gaussian

NAME = "=</script><img src=x onerror=alert(1)><!-- $style & \"é'"


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return tiny_checkpoint(tmp_path_factory.mktemp("model") / "<b>model")


@pytest.fixture(scope="module")
def result(checkpoint, tmp_path_factory):
    quoted = json.dumps(NAME)
    changes = {"[cpu]": f"name = {quoted}\n[cpu]", '"LPDDR4X"': quoted}
    named = edited_target(tmp_path_factory.mktemp("target") / "t.toml", "rpi5", **changes)
    too_small = edited_target(named.with_name("small.toml"), "wasm", **{"4_294_967_296": "1000"})
    return explore(checkpoint, targets=["icebreaker", "esp32-p4", named, too_small])


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_program("chromium"), args=FLAGS)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report. No page may log an error, open a dialog or ask for another file."""
    faults, path = [], tmp_path / "report.html"
    with browser.new_page(viewport={"width": 1300, "height": 900}) as page:
        for event in ("pageerror", "console", "dialog"):
            page.on(event, lambda fault: faults.append(fault))
        page.on("request", lambda sent: sent.url == path.as_uri() or faults.append(sent.url))

        def opened(result=None):
            if result:
                write_report(result, path)
            page.goto(path.as_uri())
            return page

        yield opened
        assert not any(word in page.inner_html("main") for word in ("NaN", "undefined", "null"))
    assert faults == []


def column(page, name):
    place = page.locator("th").all_inner_texts().index(name) + 1
    return page.locator(f"tbody td:nth-child({place})").all_inner_texts()


def check_shows(page, point):
    assert page.inner_text("#design-title") == f"{point.target}: {point.formats()}"
    assert page.text_content("#commands") == "\n".join(point.commands)
    parts = [*point.estimate.layers, *point.estimate.host_work]
    assert page.locator(".layer > :first-child").all_inner_texts() == [part.kind for part in parts]
    assert page.locator("#roofline circle").count() == len(point.estimate.layers) + 1
    used = [memory.name for memory in point.estimate.memories if memory.needed]
    assert page.locator(".memory b").all_inner_texts() == used
    speed, basis = page.locator("#figures dd").first.inner_text().splitlines()
    assert float(speed.replace(",", "")) == pytest.approx(point.tokens_per_second, rel=0.005)
    assert basis == f"estimated; {point.basis}"


def test_a_choice_a_row_and_a_point_each_show_their_design(show, result):
    page = show(result)
    best = {choice.target: choice.point for choice in result.choices}
    check_shows(page, best[NAME])
    page.locator("button.choice", has_text="esp32-p4").click()
    check_shows(page, best["esp32-p4"])
    page.locator("#pareto .marker").first.click()
    check_shows(page, best["icebreaker"])
    assert page.locator("tr.chosen").count() == 1 and page.locator("#mark circle").count() == 1

    page.get_by_role("button", name="tokens/s", exact=True).click()
    page.locator("tbody tr").first.press("Enter")
    fastest = max((p for p in result.points if p.fits), key=lambda p: p.tokens_per_second)
    check_shows(page, fastest)
    assert "estimated: " in page.inner_text("#figures") and "3.5 times" in page.inner_text("#bases")


def test_the_table_sorts_all_designs_by_value_and_grows_as_it_scrolls(show, result):
    page = show(result)
    page.select_option("#show", "all")
    for falling in (False, True):
        page.get_by_role("button", name="KL", exact=True).click()
        expected = sorted((point.kl for point in result.points), reverse=falling)[:100]
        assert list(map(float, column(page, "KL"))) == pytest.approx(expected, rel=0.005)
    page.locator("tbody tr").last.scroll_into_view_if_needed()
    page.locator("tbody tr").nth(199).wait_for(state="attached")


def test_filters_and_axes_redraw_the_plot_and_the_table(show, result):
    page = show(result)
    page.select_option("#board", label="icebreaker")
    page.select_option("#show", "on_front")
    page.select_option("#axis", "luts")
    front = sum(point.on_front for point in result.points if point.target == "icebreaker")
    dots = "".join(path.get_attribute("d") for path in page.locator("#pareto .dots").all())
    assert dots.count("M") == front and set(column(page, "board")) == {"icebreaker"}
    assert "of area: predicted" in page.inner_text("#pareto-basis")

    page.select_option("#board", label="small")
    assert "No design to plot" in page.inner_text("#pareto")
    assert page.inner_text("#problem").startswith("Does not fit: the linear memory holds 1,000")
    assert page.locator(".memory.over").count() == 1
    assert "No design that was tried fits" in page.inner_text(".choice.none")


def test_names_stay_text_and_a_narrow_page_holds_everything(show, result, checkpoint):
    page = show(result)
    assert page.inner_text("h1") == str(checkpoint) and page.locator("img, h1 b").count() == 0
    assert NAME in column(page, "board")
    page.set_viewport_size({"width": 360, "height": 700})
    page.wait_for_selector("#pareto svg[height='360']")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.parametrize("words", ["kv260", "ulx3s --standalone"])
def test_simulate_writes_the_same_pages_for_one_design(show, checkpoint, tmp_path, words):
    done = piq(
        "simulate", checkpoint, "--target", *words.split(), "--report", tmp_path / "report.html"
    )
    page = show()
    assert done.exit_code == 0 and page.locator("tbody tr, #pareto .marker").count() == 2
    assert page.locator("#choices").is_hidden() and page.locator(".layer").count() > 8
    assert page.locator(".roof").is_visible() and page.locator(".memory").count() >= 2


def test_bare_matrices_and_a_shape_have_pages_without_a_kl(show, tmp_path):
    np.save(tmp_path / "w.npy", gaussian(8, 8))
    for result in (
        explore(tmp_path / "w.npy", targets="rpi5"),
        simulate(shape=(1, 1), target="esp32-p4"),
    ):
        page = show(result)
        assert "products/s" in page.inner_text("#figures") and "KL" not in page.inner_text("main")


def test_csv_and_json_hold_every_point(result, tmp_path):
    write_report(result, tmp_path / "r.CSV", tmp_path / "r.json")
    points = json.loads((tmp_path / "r.json").read_text())["points"]
    with (tmp_path / "r.CSV").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert points == [point.row() for point in result.points] and list(rows[0]) == list(points[0])
    assert [float(row["kl"]) for row in rows] == [point["kl"] for point in points]
    assert f"'{NAME}" in {row["target"] for row in rows}
