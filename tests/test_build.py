"""A change reruns exactly what it touched. Each test changes a built copy of the project, which has a small corpus."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.build import toolchains
from tests.support import ROOT, Place, tamper, until, verdicts

pytestmark = pytest.mark.real

DRIVER = "chrome_remote_interface"
TASK = """
[[task]]
name = "{name}"
about = "A page shows the seeded word."
tags = ["purpose.smoke"]
covers = ["Page.navigate"]
fixture = "{fixture}"
steps = [
  {{ op = "goto", url = "{{site}}/?{name}" }},
  {{ op = "evaluate", expression = "document.title", equals = "{{word1}}" }},
]
"""
ENGINES = {"chrome", "lightpanda"}


class Project(Place):
    def doit(self, *arguments, status=0):
        process = self.spawn("doit", *arguments, env={"PATH": self.path})
        output = process.communicate()[0]
        assert process.returncode == status, output
        return output

    def build(self):
        """The attempts that were measured, as engine and task name, and what the build said."""
        output = self.doit("report:quick")
        fresh = [row for row in self.rows("quick") if not row["reused"]]
        return {(row["engine"], row["task_id"].rpartition(".")[2]) for row in fresh}, output

    def edit(self, name, old, new):
        path = self.root / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def forget_attempts(self):
        for path in self.root.glob("build_artifacts/attempts.*"):
            path.unlink()
        shutil.rmtree(self.root / "runs")


def on_both(*names):
    return {(engine, name) for engine in ENGINES for name in names}


@pytest.fixture(scope="module")
def built(checkout):
    project = Project(Path(tempfile.mkdtemp(prefix="hb-")).resolve())
    project.path = toolchains.obtain(checkout, "node").path
    for folder in ("harness", "adapters/_node", f"adapters/{DRIVER}"):
        shutil.copytree(ROOT / folder, project.root / folder)
    for name in ("dodo.py", "tasks/corpus.toml", "fixtures/package.json", "fixtures/package-lock.json"):
        project.write(name, (ROOT / name).read_bytes())
    for fixture in ("first", "second"):
        project.write(f"fixtures/{fixture}/index.html", "<title>{word1}</title>")
    raw = [
        TASK.format(name=name, fixture=fixture) for name, fixture in [("a", "first"), ("b", "first"), ("c", "second")]
    ]
    project.write("tasks/raw.toml", 'kind = "raw_cdp"\n' + "".join(raw))
    project.write("tasks/driven.toml", TASK.format(name="d", fixture="second"))
    assert project.build()[0] == on_both(*"abcd")
    yield project
    shutil.rmtree(project.root)


@pytest.fixture
def project(built):
    yield built
    built.doit("audit")
    incremental = verdicts(built.rows("quick"))
    built.forget_attempts()
    assert len(built.build()[0]) == len(incremental)
    assert verdicts(built.rows("quick")) == incremental


def test_no_change_and_a_touch_run_nothing(project):
    for folder in ("harness", "adapters", "tasks", "fixtures", "runs", "reports", "build_artifacts/sets"):
        for path in (project.root / folder).rglob("*"):
            os.utime(path)
    assert project.doit("report:quick") == ""
    assert "up-to-date" in project.doit("info", "runs:quick")


def test_a_new_pin_reruns_that_engine_and_the_old_pin_reruns_nothing(project):
    project.hbench("engines add lightpanda --version 0.4.0")
    assert "lightpanda: pin changed, 4 attempts" in project.doit("info", "runs:quick", status=1)
    assert "lightpanda: the pin is now 0.4.0" in project.doit("audit", status=1)
    measured, output = project.build()
    assert measured == {("lightpanda", name) for name in "abcd"}
    assert "lightpanda: pin changed, 4 attempts" in output
    (before,) = project.root.glob("runs/quick-*")
    assert project.json(f"{before}/run_manifest.json")["engines"]["lightpanda"]["version"] == "1.0.2"
    project.hbench("engines add lightpanda --version 1.0.2")
    assert project.build()[0] == set()
    assert project.json("runs/quick/run_manifest.json")["engines"]["lightpanda"]["identity"]


def test_one_task_and_one_fixture_rerun_their_tasks(project):
    project.edit("tasks/raw.toml", "/?b", "/?changed")
    assert project.build()[0] == on_both("b")
    project.edit("tasks/raw.toml", "A page shows", "The page shows")
    assert project.build()[0] == set()
    tamper(project.root / "fixtures/second/index.html", b"<title>", b"<TITLE>")
    assert project.build()[0] == on_both("c", "d")


def test_a_drivers_adapter_and_pin_rerun_its_subsets(project):
    project.edit(f"adapters/{DRIVER}/adapter.mjs", "export const operations", "\nexport const operations")
    measured, output = project.build()
    assert measured == on_both("d") and "Installing" not in output
    repin = ["npm", "install", "--package-lock-only", "--save-exact", "chrome-remote-interface@0.33.3"]
    subprocess.run(repin, cwd=project.root / "adapters" / DRIVER, env=os.environ | {"PATH": project.path}, check=True)
    measured, output = project.build()
    assert measured == on_both("d") and f"{DRIVER}: pin changed, 2 attempts" in output
    assert project.json("runs/quick/run_manifest.json")["drivers"][DRIVER]["pin"] == "chrome-remote-interface 0.33.3"


def test_a_template_only_renders(project):
    template = project.root / "harness/reporting/templates/report.md"
    template.write_text(template.read_text() + "A last line.\n")
    output = project.doit("report:quick")
    assert "report:quick" in output and "runs:quick" not in output
    assert (project.root / "reports/quick.md").read_text().endswith("A last line.\n")


def test_a_hand_edit_is_found_by_audit_and_undone_by_the_next_build(project):
    before = verdicts(project.rows("quick"))
    for name, old, new in [
        ("reports/quick.md", b"chrome", b"CHROME"),
        ("runs/quick/results.jsonl", b'"pass"', b'"fail"'),
    ]:
        tamper(project.root / name, old, new)
        assert f"{name}: " in project.doit("audit", status=1)
        assert "1/1" not in project.doit("report:quick") and new not in (project.root / name).read_bytes()
    assert verdicts(project.rows("quick")) == before and all(row["reused"] for row in project.rows("quick"))


def test_a_killed_build_goes_on_with_the_remaining_attempts(project):
    project.forget_attempts()
    shutil.rmtree(project.root / "tmp")  # npm keeps a cache there
    process = project.spawn("doit", "report:quick", env={"PATH": project.path})
    until(lambda: len(project.rows("quick")) >= 3)
    process.kill()
    process.communicate()
    until(lambda: not project.leftovers())
    finished = {row["inputs"] for row in project.rows("quick")}
    assert "incomplete" in project.doit("audit", status=1)
    assert 0 < len(project.build()[0]) <= 8 - len(finished)
    rows = project.rows("quick")
    assert len({row["inputs"] for row in rows}) == len(rows) == 8
    assert finished <= {row["inputs"] for row in rows if row["reused"]}
