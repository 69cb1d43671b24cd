"""The parity lane on real engines."""

import functools
import json
import shutil
import signal
import tempfile
from pathlib import Path

import psutil
import pytest

from harness.engines.sets import load_set
from harness.parity import running
from harness.parity.records import Parameters
from harness.parity.target import ParityReport
from harness.workspace import Workspace
from tests.support import ROOT, Place, until

pytestmark = pytest.mark.real

ON_CHROME = ("chromium", "stealth", "patchright", "rebrowser")
LIGHT = ("turbo-surf-nojs", "turbo-surf-js", "lightpanda")


def statuses(rows, routine):
    by_engine = {}
    for row in rows:
        if row["routine"] == routine:
            by_engine.setdefault(row["engine"], []).append(row["status"])
    return by_engine


def test_the_built_in_routines_match_on_every_engine(real):
    real.hbench(f"parity --engines {','.join(ON_CHROME + LIGHT)} --iters 1 --run-id r")
    rows = real.rows("r")
    everywhere = {engine: ["match"] * 2 for engine in ON_CHROME + LIGHT}
    assert statuses(rows, "wikipedia") == statuses(rows, "form") == everywhere
    assert statuses(rows, "js-quotes") | {"turbo-surf-nojs": ["match"] * 2} == everywhere
    assert "turbo-surf-nojs" not in statuses(rows, "js-quotes")
    assert all((row["duration_ms"] is None) == (row["iteration"] == 0) for row in rows)
    seen = {row["routine"]: row["observations"] for row in rows}
    headings = [article["heading"] for article in [*seen["wikipedia"]["articles"], seen["wikipedia"]["after_back"]]]
    assert headings == ["Web browser", "Web page", "HTML", "Markup language", "HTML"]
    assert seen["form"]["echo"]["topping"] == ["cheese", "mushroom"]
    assert len(seen["js-quotes"]["first_page"]["quotes"]) == 3
    stored = (real.root / "runs/r/parity_manifest.json").read_text()
    assert str(ROOT) not in stored and str(real.root) not in stored
    assert all(engine["launch_ms"] is not None for engine in json.loads(stored)["engines"].values())


@pytest.fixture(scope="module")
def theirs(checkout):
    """One run of a user's files, which lie outside both the checkout and the workspace."""
    with tempfile.TemporaryDirectory() as files, tempfile.TemporaryDirectory() as root:
        shutil.copytree(ROOT / "tests/parity_routines", files, dirs_exist_ok=True)
        place = Place(Path(root))
        (place.root / "build_artifacts").symlink_to(checkout.artifacts)
        paths = " ".join(map(str, sorted(Path(files).glob("*.py"))))
        output = place.hbench(f"parity {paths} --engines {','.join(LIGHT)} --iters 2 --run-id r", 1)
        yield output, place.rows("r")


def test_the_user_agent_is_a_mismatch_on_lightpanda(theirs):
    output, rows = theirs
    own = [row for row in rows if (row["routine"], row["engine"]) == ("agent", "lightpanda")]
    assert [(row["status"], row["differing"], row["duration_ms"]) for row in own] == [("mismatch", ["agent"], None)] * 3
    assert 'seen:   "Lightpanda/' in output


def test_every_iteration_is_compared_and_a_clock_is_unstable(theirs):
    output, rows = theirs
    assert statuses(rows, "wearing_out")["lightpanda"] == ["match", "match", "mismatch"]
    assert statuses(rows, "wearing_out")["turbo-surf-js"] == ["match"] * 3
    assert "unstable  now" in output


def test_a_call_that_the_adapter_lacks_is_named_even_if_the_routine_catches_errors(theirs):
    output, rows = theirs
    assert (
        statuses(rows, "lacking")["turbo-surf-js"] == statuses(rows, "agent")["turbo-surf-nojs"] == ["unsupported"] * 3
    )
    assert "lacking.py:6" in output and "Page.set_extra_http_headers" in output


def test_the_turbo_surf_adapter_answers_as_playwright_does(theirs):
    output, rows = theirs
    for routine, engine in [("shop", "turbo-surf-nojs"), ("shop", "turbo-surf-js"), ("scripted", "turbo-surf-js")]:
        assert statuses(rows, routine)[engine] == ["match"] * 3, output
    assert output.count("unstable  ") == 1


def test_faults_and_hangs_are_blamed_on_the_right_side_with_their_line(real):
    # Told apart with no round trip, which a busy host could stretch past the deadline.
    oracle = load_set(Workspace(real.root)).engines["chrome"].version
    on_lightpanda = f"    if page.context.browser.version != {oracle!r}:\n        "
    bodies = {
        "raises": "    x = 1\n    return {'x': x / 0}",
        "spins": "    while True: pass",
        "stalls": on_lightpanda + "page.evaluate('new Promise(() => {})')\n    return {'x': 1}",
        "exits": on_lightpanda + "import os; os._exit(3)\n    return {'x': 1}",
    }
    for name, body in bodies.items():
        real.write(f"routines/{name}.py", f"def run(page, site):\n{body}\n")
    output = real.hbench(f"parity {' '.join(bodies)} --engines lightpanda --iters 2 --deadline 2 --run-id r", 2)
    assert "raises.py:3: the routine's fault" in output and "ZeroDivisionError" in output
    assert "spins.py:2: the routine's fault" in output
    assert "timeout  lightpanda  routines/stalls.py:3" in output
    rows = real.rows("r")
    assert statuses(rows, "raises") == {"chromium": ["fail"]}
    assert statuses(rows, "stalls") == {"chromium": ["match"] * 3, "lightpanda": ["timeout"] * 2}
    assert statuses(rows, "exits")["lightpanda"] == ["crash"] * 2


def test_a_routine_that_does_not_load_leaves_no_run(real):
    real.write("routines/mine.py", "import json\nimport nowhere\ndef run(page, site): ...\n")
    assert "mine.py:2: the routine does not load: ModuleNotFoundError" in real.hbench(
        "parity mine --engines chromium", 2
    )
    assert not (real.root / "runs").exists()


def test_a_routine_gets_its_own_helpers_the_named_variables_and_its_live_site(real, monkeypatch):
    monkeypatch.setenv("GIVEN", "yes")
    monkeypatch.setenv("KEPT_BACK", "no")
    returned = "{'seen': [helpers.NAME, os.environ.get('GIVEN'), os.environ.get('KEPT_BACK'), site]}"
    for name, live in (("a", "LIVE_SITE = 'http://never-visited.invalid/'"), ("b", "")):
        real.write(f"{name}/helpers.py", f"NAME = {name!r}")
        real.write(f"{name}/{name}.py", f"import os, helpers\n{live}\ndef run(page, site): return {returned}")
    files = f"'{real.root}/a/a.py' '{real.root}/b/b.py'"
    real.hbench(f"parity {files} --engines chromium --iters 1 --env GIVEN --live --run-id r")
    assert {row["routine"]: row["observations"]["seen"] for row in real.rows("r")} == {
        "a": ["a", "yes", None, "http://never-visited.invalid"],
        "b": ["b", "yes", None, "{site}"],
    }
    assert not list(real.root.glob("[ab]/__pycache__"))


def test_no_browser_outlives_a_killed_run(real):
    real.write("routines/mine.py", "def run(page, site):\n    open('started', 'w').close()\n    while True: pass\n")
    with real.spawn("harness", "parity", "mine", "--engines", "chromium") as process:
        until((real.root / "started").exists)
        tree = psutil.Process(process.pid).children(recursive=True)
        assert any("chrom" in each.name() for each in tree)
        process.kill()
    until(lambda: not real.leftovers() and not any(each.is_running() and each.status() != "zombie" for each in tree))


def test_an_engine_that_dies_is_a_crash_and_an_interrupt_keeps_the_rows(real):
    wait = "open(f'turn{next(turns)}', 'w').close()\n        page.evaluate('new Promise(() => {})')"
    real.write(
        "routines/mine.py",
        "import glob\nturns = iter([len(glob.glob('turn*'))])\ndef run(page, site):\n"
        f"    if 'Lightpanda' in page.evaluate('navigator.userAgent'):\n        {wait}\n    return {{'x': 1}}\n",
    )
    with real.spawn("harness", "parity", "mine", "--engines", "lightpanda", "--run-id", "r") as process:
        until((real.root / "turn0").exists)
        next(each for each in psutil.Process(process.pid).children() if each.name() == "lightpanda").kill()
        until((real.root / "turn1").exists)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    assert statuses(real.rows("r"), "mine")["lightpanda"] == ["crash"]
    assert not real.json("runs/r/parity_manifest.json")["complete"] and not real.leftovers()


def test_the_doit_report_measures_again_only_for_an_input_of_the_run(place, checkout, monkeypatch):
    artifacts = place.root / "build_artifacts"
    shutil.copytree(checkout.artifacts / "stamps", artifacts / "stamps", ignore=shutil.ignore_patterns("r*-parity.*"))
    for name in ("parity", "sets", "engines", "digests"):
        (checkout.artifacts / name).mkdir(exist_ok=True)
        (artifacts / name).symlink_to(checkout.artifacts / name)
    small = functools.partial(running.Request, ["mine"], ["turbo-surf-nojs"], parameters=Parameters(iterations=1))
    monkeypatch.setattr(running, "Request", small)
    routine = place.write("routines/mine.py", "def run(page, site): return {'url': page.url}\n")
    target = ParityReport(Workspace(place.root))
    target.make()
    rows, page = place.rows("parity"), (place.root / "reports/parity.html").read_text()
    assert not target.stale() and "<svg" in page
    (place.root / "reports/parity.html").unlink()
    assert target.stale()
    target.make()
    assert (place.rows("parity"), (place.root / "reports/parity.html").read_text()) == (rows, page)
    routine.write_text(routine.read_text() + "# edited\n")
    assert target.stale() == ["a routine changed"]
