"""Checking pins, launches, identities and adapters. It installs nothing."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from harness.build.adapters import AdapterBuild, fixture_packages
from harness.build.planning import bridge_absence
from harness.build.toolchains import BuildError
from harness.drivers.catalogue import Driver, drivers
from harness.drivers.link import WorkerLost
from harness.drivers.vocabulary import SCENARIO
from harness.drivers.worker import Worker
from harness.engines import sets
from harness.engines.catalogue import BRIDGE, CHROME, INSTALLED_AT_SET_UP
from harness.engines.launch import LaunchError
from harness.engines.pins import Engine, engine_names, install_command, is_installed, verified
from harness.errors import UsageError, unknown
from harness.runner.rig import Equipment, Rig, open_rig
from harness.workspace import Workspace


@dataclass(frozen=True)
class Check:
    name: str
    state: Literal["ok", "absent", "red"]
    """`absent` is for what nobody has asked for yet."""
    detail: str
    remedy: str | None = None


def examine(workspace: Workspace, named: Sequence[str]) -> list[Check]:
    engine_set = sets.load_set(workspace)
    for name in named:
        if name not in engine_names(engine_set):
            raise UsageError(unknown("engine", name, engine_names(engine_set)))
    checks: list[Check] = []
    engines: dict[str, Engine] = {}
    names = list(named or engine_names(engine_set))
    for name in names + [BRIDGE] * (CHROME in names and is_installed(workspace, engine_set, BRIDGE)):
        if not is_installed(workspace, engine_set, name):
            expected = name in (*named, *engine_set.engines, *INSTALLED_AT_SET_UP)
            remedy = install_command(workspace, engine_set, name)
            checks.append(Check(name, "red" if expected else "absent", "not installed", remedy))
            continue
        try:
            engines[name] = verified(workspace, engine_set, name)
        except UsageError as error:
            detail, _, remedy = str(error).removeprefix(f"{name}: ").rpartition("\n")
            checks.append(Check(name, "red", detail, remedy.partition(": ")[2]))
    if CHROME in engines and (absence := bridge_absence(engines[CHROME], engines.get(BRIDGE))):
        checks.append(Check(BRIDGE, "red", absence.reason, absence.remedy))
    elif BRIDGE in engines:
        checks.append(Check(BRIDGE, "ok", engines[BRIDGE].pin.version))

    async def try_all() -> list[Check]:
        async with open_rig(Equipment(workspace, engines, {}, fixture_packages(workspace).modules)) as rig:
            launched = [await _launches(rig, name) for name in engines if name != BRIDGE]
            return [*launched, *checks, *await asyncio.gather(*(_starts(rig, each) for each in drivers().values()))]

    return asyncio.run(try_all())


async def _launches(rig: Rig, name: str) -> Check:
    remedy = f"hbench engines add {name} --binary PATH --launch ARGS"
    try:
        identity = await rig.identify(name)
    except LaunchError as error:
        return Check(name, "red", rig.scrub(str(error)), remedy)
    if "product" not in identity.names:
        return Check(name, "red", "it starts, but does not answer Browser.getVersion and open a page", remedy)
    pin = rig.equipment.engines[name].pin
    return Check(name, "ok", f"{pin.version}, sha256 {pin.sha256[:12]}, answers as {identity.names['product']}")


async def _starts(rig: Rig, driver: Driver) -> Check:
    build = AdapterBuild(rig.equipment.workspace, driver)
    try:
        if not build.skipped and not build.stamp.read():
            return Check(driver.name, "absent", "not built yet; a run builds it on need", build.remedy)
        adapter = build.built()
        if reasons := build.stale():
            raise BuildError(", ".join(reasons))
        if (installed := build.installed()) != build.pin:
            raise BuildError(f"{driver.package} is pinned to {build.pin}, but {installed or 'none'} is installed")
        worker = await Worker.start(adapter, rig.nursery)
    except (BuildError, WorkerLost) as error:
        return Check(driver.name, "absent" if build.skipped else "red", rig.scrub(str(error)), build.remedy)
    await worker.stop()
    if odd := (SCENARIO.keys() - driver.missing.keys()) ^ (SCENARIO.keys() & set(worker.operations)):
        detail = f"its operations and driver.toml disagree on {', '.join(sorted(odd))}"
        return Check(driver.name, "red", detail, f"$EDITOR adapters/{driver.name}/driver.toml")
    return Check(driver.name, "ok", f"{adapter.pin}, on {adapter.toolchain}")
