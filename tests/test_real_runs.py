"""Runs on real Chrome and Lightpanda."""

import asyncio
import dataclasses
import json
import random
import shlex

import pytest

from harness.build.planning import prepare
from harness.corpus.select import Selection
from harness.engines.launch import launch
from harness.runner.confirm import Confirmer
from harness.runner.rig import open_rig
from harness.runner.seat import Seat
from harness.runner.slots import Slots
from harness.store.manifest import Parameters

pytestmark = pytest.mark.real

RAW = "--subset l1.raw_cdp --subset l2.web_platform"


def sample(place, selection, count):
    ids = random.Random("ci").sample(place.hbench(f"list {selection}").split(), count)
    return " ".join(f"--task {task_id}" for task_id in ids)


def test_the_smoke_tasks_pass_on_chrome_and_each_lightpanda_failure_is_explained(real):
    real.hbench("run --tag purpose.smoke --set default --engines chrome,lightpanda --run-id r")
    rows = real.rows("r")
    assert real.json("runs/r/run_manifest.json")["subsets_not_run"].keys() <= {"l1.ferrum"}
    assert [row for row in rows if row["engine"] == "chrome" and row["status"] != "pass"] == []
    assert [row for row in rows if row["status"] == "infra"] == []
    assert any(row["status"] == "pass" for row in rows if row["engine"] == "lightpanda")
    for failure in filter(None, (row["failure"] for row in rows)):
        assert failure["step"] and failure["expected"] and failure["seen"]
    real.hbench("audit r")


def test_raw_cdp_needs_no_toolchain(real):
    line = "run --subset l1.raw_cdp --tag purpose.smoke --engines chrome --score-mode independent --seed smoke"
    process = real.spawn("harness", *line.split(), env={"PATH": str(real.root / "nothing")})
    output = process.communicate()[0]
    assert process.returncode == 0 and "100.0%" in output and "Installing" not in output


def test_doctor_is_green_after_set_up(real):
    checks = {check["name"]: check for check in json.loads(real.spawn("harness", "doctor", "--json").communicate()[0])}
    assert [check for name, check in checks.items() if check["state"] == "red" and name != "ferrum"] == []
    assert checks["chrome"]["state"] == checks["lightpanda"]["state"] == "ok"


def test_a_sample_of_tasks_has_teeth(real):
    assert "0 of 24 tasks without teeth" in real.hbench("teeth --sample 24 --seed ci")


def test_a_sample_of_tasks_fails_on_a_chrome_that_does_nothing(real):
    assert "0 of 20 tasks without teeth" in real.hbench("teeth --do-nothing --sample 20 --seed ci")


def test_teeth_finds_a_task_that_passes_without_its_command(real):
    steps = '[{ op = "send", method = "Page.enable" }, { op = "evaluate", expression = "{n1} + 0", equals = "{n1}" }]'
    task = f'name = "bluff"\nabout = "Proves nothing."\ncovers = ["Page.enable"]\nsteps = {steps}'
    real.write("tasks/own.toml", f'kind = "raw_cdp"\n[[task]]\n{task}')
    assert "own.bluff: still passes with Page.enable dropped" in real.hbench("teeth --task bluff", 1)


def test_an_engine_that_gives_empty_replies_passes_nothing(place, checkout):
    place.stand_in("empty", "")
    place.hbench(f"run {sample(place, RAW, 30)} --engines empty --run-id r")
    rows = place.rows("r")
    assert len(rows) == 30 and {row["status"] for row in rows} <= {"fail", "timeout"}
    assert min(row["failure"]["step_number"] for row in rows) >= 1


def test_verdicts_depend_on_neither_jobs_nor_order_nor_isolation(real):
    line, found = f"run {sample(real, RAW, 12)} --set default --engines chrome,lightpanda", []
    for number, options in enumerate(["--jobs 2", "--jobs 8 --order other", "--isolation process"]):
        real.hbench(f"{line} {options} --run-id r{number}")
        found.append([(row["task_id"], row["engine"], row["status"]) for row in real.rows(f"r{number}")])
    assert found[0] == found[1] == found[2]


@pytest.mark.parametrize("other", ["lightpanda", "chrome"])
def test_a_driver_routed_to_another_browser_gives_infra(checkout, other):
    selection = Selection(subsets=["l1.puppeteer"], tasks=["conformance.goto_title_url"])
    plan = prepare(
        checkout, Parameters(selection=selection, engines=["chrome", "lightpanda"], engine_set="default")
    ).plan

    async def measure():
        async with open_rig(plan.equipment) as rig:
            await rig.identify("chrome")
            elsewhere = await launch(plan.equipment.engines[other], rig.nursery, rig.http)

            class Astray(Seat):
                def endpoint(self, *arguments):
                    return dataclasses.replace(super().endpoint(*arguments), http=elsewhere.http, ws=elsewhere.ws)

            async with Astray(rig, "puppeteer", "chrome") as seat:
                outcome = await Confirmer(seat, plan.tasks[0].source, Slots(1).quiet_host).measure("seed")
            await elsewhere.child.kill()
            return outcome

    outcome = asyncio.run(measure())
    assert (outcome.status, outcome.failure.kind, outcome.first_outcome.cause) == ("infra", "another_browser", "infra")


def test_a_missing_toolchain_costs_only_its_own_subsets(place, checkout, monkeypatch):
    from harness.build import toolchains

    def unreachable(*_):
        raise toolchains.BuildError("conda-forge is out of reach")

    place.hbench(
        shlex.join(
            ["engines", "add", "lightpanda", "--binary", str(checkout.artifacts / "lightpanda/zig-out/bin/lightpanda")]
        )
    )
    monkeypatch.setenv("PATH", str(place.root / "nothing"))
    monkeypatch.setattr(toolchains, "install_packages", unreachable)
    place.hbench("run --tag purpose.smoke --subset l1.raw_cdp --subset l1.rod --engines lightpanda --run-id r")
    assert {row["subset_id"] for row in place.rows("r")} == {"l1.raw_cdp"}
    assert place.json("runs/r/run_manifest.json")["subsets_not_run"]["l1.rod"]["remedy"] == "hbench doit adapters:rod"
    assert "hbench doit adapters:rod" in (place.root / "reports/r.md").read_text()
