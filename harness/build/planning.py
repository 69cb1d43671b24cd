"""From a command's parameters to a plan whose engines are verified and whose drivers are built."""

import contextlib
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from harness.build.adapters import AdapterBuild, fixture_packages
from harness.build.toolchains import BuildError
from harness.corpus.load import Corpus, load_corpus
from harness.corpus.select import select
from harness.corpus.task import Task
from harness.drivers.catalogue import RAW_CDP, Adapter, drivers
from harness.engines import sets
from harness.engines.catalogue import BRIDGE, CHROME, INSTALLED_AT_SET_UP
from harness.engines.install import same_major, set_up
from harness.engines.pins import Engine, engine_names, install_command, is_installed, verified
from harness.engines.sets import EngineSet
from harness.errors import UsageError, unknown
from harness.notices import notice
from harness.runner.plan import Plan
from harness.runner.rig import Equipment
from harness.store.manifest import Absence, Parameters
from harness.workspace import Workspace


@dataclass(frozen=True)
class Prepared:
    plan: Plan
    corpus: Corpus
    engine_set: EngineSet
    not_run: dict[str, Absence]

    @property
    def workspace(self) -> Workspace:
        return self.plan.equipment.workspace


def prepare(workspace: Workspace, parameters: Parameters, *, install: bool = True, build: bool = True) -> Prepared:
    """Refuses bad input before it installs or launches anything.

    Without `install`, engines and failed builds stay as they are. Without `build`, so does everything else.
    """
    corpus = load_corpus(workspace)
    tasks = select(corpus, parameters.selection)
    engine_set = sets.load_set(workspace, parameters.engine_set)
    _refuse_bad_engines(workspace, parameters, engine_set)
    needs_bridge = any(task.driver == "selenium" for task in tasks)
    if install:
        wanted = parameters.engines or [name for name in INSTALLED_AT_SET_UP if name != BRIDGE]
        engine_set = set_up(workspace, engine_set.name, wanted + [BRIDGE] * (needs_bridge and CHROME in wanted))
    names = _measured(workspace, parameters, engine_set)
    engines = {name: verified(workspace, engine_set, name) for name in names}
    if needs_bridge and is_installed(workspace, engine_set, BRIDGE):
        engines[BRIDGE] = verified(workspace, engine_set, BRIDGE)
    with contextlib.suppress(UsageError):
        engines[CHROME] = verified(workspace, engine_set, CHROME)  # the control for a lost worker
    bridge = bridge_absence(engines[CHROME], engines.get(BRIDGE)) if needs_bridge and CHROME in names else None
    tasks, adapters, not_run = runnable(workspace, tasks, bridge, install=install, build=build)
    resolved = parameters.model_copy(update={"engines": names, "engine_set": engine_set.name})
    equipment = Equipment(workspace, engines, adapters, fixture_packages(workspace).modules)
    return Prepared(Plan(resolved, tasks, equipment), corpus, engine_set, not_run)


def runnable(
    workspace: Workspace, tasks: list[Task], bridge: Absence | None = None, *, install: bool = True, build: bool = True
) -> tuple[list[Task], dict[str, Adapter], dict[str, Absence]]:
    """The tasks whose drivers and packages can be had, their adapters, and the subsets that are not run."""
    adapters, absent = _adapters(workspace, {task.driver for task in tasks}, retry=install, build=build)
    if bridge:
        absent["selenium"] = bridge
    not_run = {task.subset: absent[task.driver] for task in tasks if task.driver in absent}
    if build:
        not_run |= _without_packages(workspace, [task for task in tasks if task.subset not in not_run])
        for subset, absence in not_run.items():
            notice(f"{subset} is not run: {absence.reason}\nTo fix it: {absence.remedy}")
    if not (tasks := [task for task in tasks if task.subset not in not_run]):
        raise UsageError("None of the selected subsets can run. The lines above say how to fix that.")
    return tasks, adapters, not_run


def _refuse_bad_engines(workspace: Workspace, parameters: Parameters, engine_set: EngineSet) -> None:
    for name in parameters.engines:
        if name not in engine_names(engine_set):
            raise UsageError(unknown("engine", name, engine_names(engine_set)) + "\nIf it is hosted: hbench remote run")
        if is_installed(workspace, engine_set, name) or name not in INSTALLED_AT_SET_UP:
            verified(workspace, engine_set, name)
    _require_baseline(parameters, parameters.engines or [CHROME])


def _require_baseline(parameters: Parameters, names: Sequence[str]) -> None:
    if parameters.chrome_baseline == "required" and CHROME not in names:
        raise UsageError("--chrome-baseline required needs Chrome among the engines. Add chrome to --engines.")


def _measured(workspace: Workspace, parameters: Parameters, engine_set: EngineSet) -> list[str]:
    names = [
        name
        for name in engine_names(engine_set)
        if (name in parameters.engines if parameters.engines else is_installed(workspace, engine_set, name))
    ]
    if not names:
        remedy = install_command(workspace, engine_set, CHROME)
        raise UsageError(f"Set {engine_set.name} has no installed engine. To install one: {remedy}")
    _require_baseline(parameters, names)
    return names


def bridge_absence(chrome: Engine, bridge: Engine | None) -> Absence | None:
    if chrome.pin.version == "unversioned" or (bridge and same_major(bridge.pin.version, chrome.pin.version)):
        return None
    found = f"is version {bridge.pin.version}" if bridge else "is not installed"
    reason = f"Selenium reaches Chrome {chrome.pin.version} through {BRIDGE}, which {found}"
    return Absence(reason=reason, remedy=f"hbench engines add {BRIDGE}")


def _adapters(
    workspace: Workspace, names: Iterable[str], *, retry: bool, build: bool
) -> tuple[dict[str, Adapter], dict[str, Absence]]:
    builds = {name: AdapterBuild(workspace, drivers()[name]) for name in sorted(names) if name != RAW_CDP}
    with ThreadPoolExecutor(4) as pool:
        results = {
            name: pool.submit(each.obtain, retry=retry) if build else pool.submit(each.built)
            for name, each in builds.items()
        }
    adapters, absent = {}, {}
    for name, result in results.items():
        try:
            adapters[name] = result.result()
        except BuildError as error:
            absent[name] = Absence(reason=workspace.without_paths(str(error)), remedy=builds[name].remedy)
    return adapters, absent


def _without_packages(workspace: Workspace, tasks: Sequence[Task]) -> dict[str, Absence]:
    subsets = sorted({task.subset for task in tasks if task.source.packages})
    try:
        if subsets:
            fixture_packages(workspace).obtain()
    except BuildError as error:
        return dict.fromkeys(
            subsets, Absence(reason=workspace.without_paths(str(error)), remedy="hbench doit packages")
        )
    return {}
