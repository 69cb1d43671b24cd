"""All that comes before the first trial: tasks, a copy of them for each arm, and the jobs."""

import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from harness.agents.clawbench import ClawBench
from harness.agents.declarations import TaskSettings
from harness.agents.jobs import job_config
from harness.agents.lane import Lane, toolset_packages
from harness.agents.layout import JOB, SETTING, Setting
from harness.agents.local import LocalSuite
from harness.agents.planning import Request, choose_tasks, plan
from harness.agents.record import Record, arm_folder, read_record
from harness.build import toolchains
from harness.build.describing import engine_record
from harness.build.fresh_runs import new_directory
from harness.build.toolchains import BuildError
from harness.documents import write_json
from harness.engines.install import set_up
from harness.engines.pins import Engine, verified
from harness.errors import UsageError
from harness.store.runs import RESULTS
from harness.workspace import Workspace


def prepare(workspace: Workspace, request: Request, agree: Callable[[Record], None]) -> tuple[Path, Record]:
    """`agree` sees the run's size before anything is paid for, and may raise."""
    record, lane = plan(workspace, request), Lane(workspace)
    try:
        suite = LocalSuite(record) if record.suite.kind == "local" else ClawBench(record, lane.obtain())
        record.tasks = choose_tasks(suite.goals(), request)
        engines = _engines(workspace, record)
        agree(record)
        lane.obtain()
        path = _toolsets_path(workspace, record)
    except BuildError as error:
        raise UsageError(workspace.without_paths(str(error))) from None
    for own in record.arms.values():
        own.engine = None if own.remote else engine_record(engines[own.arm.browser])
        if own.remote:
            default = {"stealth": True} | own.arm.browser_settings
            own.settings = {task: TaskSettings(browser_create_overrides=default) for task in record.tasks}
    directory = new_directory(workspace, request.run_id)
    try:
        record.run_id = directory.name
        (directory / RESULTS).touch()
        record.save(directory)
        suite.generate(directory / "tasks")
        record = _configured(lane, directory, record)
        for name, own in record.arms.items():
            folder, engine = arm_folder(directory, name), engines.get(own.arm.browser)
            shutil.copytree(directory / "tasks", folder / "tasks")
            for task in record.tasks:
                suite.prepare(folder / "tasks" / task, own)
            setting = Setting(
                workspace=workspace.root,
                seed=record.seed,
                limits=record.limits,
                toolset=own.toolset,
                browser=own.arm.browser,
                pin=engine.pin if engine else None,
                path=path,
            )
            write_json(folder / SETTING, setting)
            (folder / JOB).write_text(json.dumps(job_config(record, own, folder), indent=2))
        if record.paid or record.dry_run:
            _check(lane, directory, record)
    except UsageError:
        shutil.rmtree(directory)  # no trial has run, so there is no row to lose
        raise
    return directory, record


def _engines(workspace: Workspace, record: Record) -> dict[str, Engine]:
    names = {own.arm.browser for own in record.arms.values() if not own.remote}
    return {name: verified(workspace, set_up(workspace, None, [name]), name) for name in sorted(names)}


def _toolsets_path(workspace: Workspace, record: Record) -> str:
    if all(own.arm.agent == "null" or (own.remote and own.arm.has_shell) for own in record.arms.values()):
        return os.defpath
    packages = toolset_packages(workspace)
    packages.obtain()
    return os.pathsep.join([str(packages.modules / ".bin"), toolchains.obtain(workspace, "node").path])


def _configured(lane: Lane, directory: Path, record: Record) -> Record:
    for name, own in record.arms.items():
        if own.configurator and not record.dry_run:
            command = lane.command("configure", directory, name)
            lane.run(f"Arm {name}: {own.arm.configurator} failed.", command, lane.environment(own.keys))
    return read_record(directory)


def _check(lane: Lane, directory: Path, record: Record) -> None:
    """Harbor sees every arm before any of them costs money. Checking reaches no service, so it gets no real key."""
    names = [name for own in record.arms.values() for name in (*own.keys, *record.suite.keys)]
    environment = lane.environment([]) | dict.fromkeys(names, "not-a-key")
    lane.run("Harbor does not accept this run.", lane.command("check", directory), environment)
