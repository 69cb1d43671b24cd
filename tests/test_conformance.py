"""What every adapter must do on Chrome. A new adapter is proven by passing this."""

import asyncio
import contextlib
import os
import signal

import pytest

from harness.build.planning import prepare
from harness.corpus.select import Selection
from harness.drivers.vocabulary import SCENARIO
from harness.engines.launch import get_json
from harness.runner.attempt import try_once
from harness.runner.confirm import Confirmer
from harness.runner.rig import open_rig
from harness.runner.seat import Seat
from harness.runner.slots import Slots
from harness.store.manifest import Parameters

pytestmark = pytest.mark.real

FULL = os.environ.get("HBENCH_CONFORMANCE") != "sample"
"""CI has time for every fourth scenario of each driver, starting at a different one for each."""


def plan_of(checkout, driver):
    selection = Selection(subsets=[driver.subset], tags=["purpose.conformance"])
    return prepare(checkout, Parameters(selection=selection, engines=["chrome"], engine_set="default")).plan


@contextlib.asynccontextmanager
async def seated(plan, driver):
    async with open_rig(plan.equipment) as rig, Seat(rig, driver.name, "chrome") as seat:
        await rig.identify("chrome")
        await seat.prepare(fresh=False)
        yield seat


async def pages(seat):
    async with seat.rig.http.get(f"{seat.process.http}/json/list") as answer:
        return {target["id"] for target in await answer.json() if target["type"] == "page"}


def test_every_operation_works_on_one_warm_worker_and_leaves_no_page(checkout, driver):
    plan = plan_of(checkout, driver)
    declared = SCENARIO.keys() - driver.missing.keys()
    tasks = plan.tasks if FULL else plan.tasks[len(driver.name) % 4 :: 4]
    if (
        driver.name == "chrome_devtools_mcp"
        and "headless-shell" in plan.equipment.engines["chrome"].binary.resolve().name
    ):
        # The shell has no dialog handler of its own, so the DevTools code in the MCP server dismisses every dialog.
        tasks = [task for task in tasks if "click_dialog" not in task.source.operations]

    async def prove():
        async with seated(plan, driver) as seat:
            worker, confirmer_slots = seat.worker, Slots(1)
            await confirmer_slots.take()
            assert SCENARIO.keys() & set(worker.operations) == declared
            outcomes = {
                task.id: await Confirmer(seat, task.source, confirmer_slots.quiet_host).measure("seed")
                for task in tasks
            }
            assert {name: outcome.failure for name, outcome in outcomes.items() if outcome.failure} == {}
            assert seat.worker is worker
            async with asyncio.timeout(10):
                while seat.process and len(await pages(seat)) > 1:
                    await get_json(seat.rig.http, f"{seat.process.http}/json/version")

    asyncio.run(prove())
    assert declared <= {op for task in plan.tasks for op in task.source.operations}


def test_the_next_attempt_passes_after_the_engine_or_the_worker_dies(checkout, driver):
    plan = plan_of(checkout, driver)
    (source,) = (task.source for task in plan.tasks if task.source.definition.name == "goto_title_url")

    async def with_death_of(seat, child):
        link, perform = seat.link, seat.link.perform

        async def dying(op, args):
            if op == "goto":
                link.perform = perform
                os.killpg(child.pid, signal.SIGKILL)
            return await perform(op, args)

        link.perform = dying

    async def prove():
        async with seated(plan, driver) as seat:
            await with_death_of(seat, seat.process.child)
            assert (await try_once(seat, source, "a")).outcome.status == "crash"
            assert (await try_once(seat, source, "b")).outcome.status == "pass"
            await with_death_of(seat, seat.worker.child)
            outcome = await Confirmer(seat, source, Slots(1).quiet_host).measure("c")
            assert (outcome.status, outcome.first_outcome.cause) == ("pass", "lost_worker")

    asyncio.run(prove())
