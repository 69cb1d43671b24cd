import asyncio
import re

import pytest
from markdown_it import MarkdownIt

from benchmarks.viewer import viewing
from harness.reporting.render import render_all, render_report
from harness.store.manifest import Absence
from harness.store.rows import FirstOutcome
from tests.made_up import FAILURE, made_up_run
from tests.reported import HOSTILE, hostile_run, run_with, save, statuses
from tests.support import ROOT

BOTH = ("report.md", "report.html")


def eventful_run():
    outcomes = [("pass pass", "pass pass"), ("fail fail", "fail fail"), ("pass pass", "pass timeout")]
    outcomes += [("pass pass", "infra pass"), *[("pass pass", "fail fail")] * 40]
    run = made_up_run([{"chrome": chrome.split(), "toy": toy.split()} for chrome, toy in outcomes])
    run.manifest.engines_not_installed = {"moli": "hbench engines add moli"}
    run.manifest.subsets_not_run = {"l1.rod": Absence(reason="no Go", remedy="hbench doit adapters:rod")}
    run.manifest.inexpressible = {"l1.ferrum.tabs.open": "It has no tabs."}
    run.rows[2].first_outcome = FirstOutcome(status="fail", failure=FAILURE, cause="used_engine")
    for row in run.rows[6:8]:
        row.scripted = ["wait_gone"]
    run.tasks[0].covers, run.tasks[2].covers = ["DOM.focus"], ["DOM.undo"]
    run.tasks[4].capability, run.manifest.capabilities = "dom.ranges", {"dom.ranges": 1}
    return run


@pytest.mark.parametrize("name", BOTH)
def test_a_report_says_what_its_figures_leave_out(name):
    text = render_all(eventful_run())[name]
    for words in (
        "observed pass rates, not a formal score",
        "hbench engines add moli",
        "hbench doit adapters:rod",
        "It has no tabs.",
        "the harness, the host or the driver broke",
        "Chrome fails 1",
        "passed on confirmation: 1 after",
        "wait_gone",
        "pass, timeout",
        "dom.ranges",
        "0" * 64,
    ):
        assert words in text
    assert "run is incomplete" not in text


def test_a_run_that_lost_rows_is_incomplete_whatever_its_manifest_says():
    run = statuses("pass", "fail")
    run.rows.pop()
    assert all("This run is incomplete" in render_all(run)[name] for name in (*BOTH, "scorecard.md"))
    run.rows.clear()
    assert "it has 0 of 2 attempts" in render_report(run, ".html", [run])


def test_a_driver_that_never_connects_is_told_from_one_that_fails():
    run = run_with(("pydoll", [], "handshake", "No tabs"), ("rod", ["text p"], "wrong_result", "1"))
    rows = re.findall(r"^\| (pydoll|rod) \| (.*?) \|", render_report(run, ".md"), re.MULTILINE)
    assert dict(rows) == {"pydoll": "0.0% (0/1), cannot connect", "rod": "0.0% (0/1)"}


def test_reports_are_the_same_bytes_in_any_zone_locale_and_hash_order(place):
    save(place, "a", eventful_run())
    save(place, "b", eventful_run())
    place.hbench("report a b")
    files = sorted(place.root.glob("reports/trends/b.*"))
    first = [path.read_bytes() for path in files]
    utf8 = "0" if str(ROOT).isascii() else "1"  # without it, this locale cannot name a checkout whose path has accents
    elsewhere = {"TZ": "Asia/Kathmandu", "LC_ALL": "C", "PYTHONUTF8": utf8, "PYTHONHASHSEED": "7"}
    process = place.spawn("harness", "report", "a", "b", env=elsewhere)
    assert "trends" in process.communicate()[0] and process.returncode == 0
    assert len(first) == 2 and [path.read_bytes() for path in files] == first


def test_the_trend_compares_only_the_tasks_that_every_run_judged():
    earlier = [statuses("fail", "pass", "fail"), statuses("pass", "fail", "infra")]
    text = render_report(statuses("pass", "pass", "pass", "pass"), ".md", earlier)
    assert re.findall(r"^\| toy \| made-up \| `1` \| (.*) \|$", text, re.MULTILINE) == [
        "50.0% (1/2) |  |  | ",
        "50.0% (1/2) | 1 | 1 | 0",
        "100.0% (2/2) | 0 | 1 | 0",
    ]


def test_an_engines_text_stays_text_in_markdown():
    text = render_report(hostile_run(), ".md", [hostile_run()])
    assert all(character.isprintable() for character in text.replace("\n", ""))
    blocks = MarkdownIt("commonmark").enable("table").parse(text)
    inline = [token for block in blocks for token in block.children or []]
    assert {token.type for token in inline} <= {"text", "code_inline", "softbreak", "strong_open", "strong_close"}
    assert not any("onerror" in token.content for token in inline if token.type == "text")
    assert any(token.content.startswith(HOSTILE.partition("\x1b")[0]) for token in inline)


@pytest.mark.real
def test_the_page_works_in_chromium_with_no_error_and_no_request(place, checkout):
    page = place.write("eventful.html", render_report(eventful_run(), ".html", [eventful_run()]))
    hostile = place.write("hostile.html", render_report(hostile_run(), ".html", [hostile_run()]))
    drawn = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"

    async def use():
        async with viewing(checkout) as viewer:

            async def text(selector):
                return await viewer.evaluate(f"{drawn}.then(() => document.querySelector('{selector}').innerText)")

            async def press(key, code, typed=""):
                await viewer.send(
                    "Input.dispatchKeyEvent", type="keyDown", key=key, windowsVirtualKeyCode=code, text=typed
                )
                await viewer.send("Input.dispatchKeyEvent", type="keyUp", key=key, windowsVirtualKeyCode=code)

            await viewer.open(page)
            light = await viewer.evaluate("getComputedStyle(document.body).backgroundColor")
            assert await text("#count") == "44 results"
            assert await viewer.evaluate("document.querySelectorAll('svg.chart .series').length") > 3
            await viewer.evaluate("document.querySelector('#more').click()")
            assert await viewer.evaluate("document.querySelectorAll('.task').length") == 44

            await press("/", 191, "/")
            await viewer.send("Input.insertText", text="family.t2 PLAYWRIGHT")
            assert await text("#count") == "5 results"
            for _ in range(5):
                await press("Tab", 9)
            await press("Enter", 13, "\r")
            opened = await text(".task[open]")
            assert all(
                words in opened for words in ("text h1", '"a"', '"b"', "hbench run --task l1.playwright.family.t2")
            )

            await viewer.evaluate("document.querySelector('.causes a').click()")
            assert "results blocked by cause 1" in await text("#count")
            await viewer.evaluate("location.hash = '#tasks?show=confirmed'")
            await text("#count")
            assert "first gave fail (used_engine)" in await text(".task[open]")
            await viewer.evaluate("location.hash = '#tasks?show=chrome&engine=toy'")
            assert re.search("Chrome fails.*scripted", await text("#list"))
            await viewer.evaluate("document.querySelector('#cdp .fold').click()")
            assert "DOM.undo" in await text("#cdp")

            for each in (page, hostile):
                await viewer.open(each, width=360, scheme="dark")
                await viewer.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
                await text("main")
                assert await viewer.evaluate("document.documentElement.scrollWidth") == 360
            assert await viewer.evaluate("getComputedStyle(document.body).backgroundColor") != light
            assert "</script><img src=x onerror=alert(1)> <!--" in await text(".task")
            assert await viewer.evaluate("[document.images.length, document.scripts.length]") == [0, 2]
            assert await viewer.problems() == []

    asyncio.run(use())
