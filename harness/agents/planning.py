"""From a command's parameters to a run's record. Bad input is refused before anything is installed or created."""

import fnmatch
import re
import secrets
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from harness.agents import keys
from harness.agents.catalogue import Catalogue, load_catalogue, pick
from harness.agents.declarations import KERNEL, Build, Suite
from harness.agents.lane import PINS
from harness.agents.record import ArmRecord, Record, arm_folder
from harness.build.describing import now
from harness.build.ecosystems import Node, Python
from harness.build.fresh_runs import refuse_reserved
from harness.engines import sets
from harness.engines.pins import engine_names
from harness.errors import UsageError, unknown
from harness.files import tree_digest
from harness.store.host import host_facts
from harness.workspace import Workspace, plain_name

_PACKAGES = {"playwright-mcp": "@playwright/mcp", "chrome-devtools-mcp": "chrome-devtools-mcp"}


@dataclass(frozen=True)
class Request:
    benchmark: str
    arms: list[str] = field(default_factory=list)
    tasks: list[str] = field(default_factory=list)
    limit: int | None = None
    run_id: str | None = None
    seed: str | None = None
    jobs: int | None = None
    ref: str | None = None
    dry_run: bool = False


def plan(workspace: Workspace, request: Request) -> Record:
    """The record, but for its id and its tasks."""
    catalogue = load_catalogue(workspace)
    benchmark = pick("benchmark", request.benchmark, catalogue.benchmark)
    suite = catalogue.suite[benchmark.suite]
    if request.run_id is not None:
        refuse_reserved(plain_name("run id", request.run_id))
        if (workspace.runs / request.run_id).exists():
            raise UsageError(f"The run {request.run_id} exists. Choose another --run-id.")
    arms = {name: _arm(workspace, catalogue, name) for name in request.arms or benchmark.arms}
    for name, own in arms.items():
        if problem := _mismatch(own, suite):
            raise UsageError(f"Arm {name} cannot run on the suite {benchmark.suite}: {problem}")
    builds = [own.toolset.build for own in arms.values() if own.toolset.build]
    if request.ref is not None and not builds:
        raise UsageError("--ref: no arm's toolset is built from source. Leave it out.")
    for build in builds:
        build.ref = _checked_ref(build.ref if request.ref is None else request.ref)
    if not request.dry_run:
        keys.require({name: own.keys for name, own in arms.items()} | {f"the suite {benchmark.suite}": suite.keys})
        _require_docker([name for name, own in arms.items() if own.arm.has_shell and not own.remote])
        commits = {(build.repository, build.ref): build for build in builds}
        resolved = {source: _commit(build) for source, build in commits.items()}
        for own in arms.values():
            if own.toolset.build:
                own.toolset_version = resolved[own.toolset.build.repository, own.toolset.build.ref]
    return Record(
        run_id="",
        benchmark=request.benchmark,
        suite_name=benchmark.suite,
        suite=suite,
        seed=benchmark.seed if request.seed is None else request.seed,
        limits=benchmark.limits.model_copy(update={"jobs": request.jobs or benchmark.limits.jobs}),
        arms=arms,
        browser_tags={"hbench_run": secrets.token_hex(8)},
        dry_run=request.dry_run,
        started=now(),
        provenance={
            "argv": [Path(sys.argv[0]).name, *map(workspace.portable, sys.argv[1:])],
            "harness_version": version("headless-bench"),
            "lane_digest": tree_digest([Path(__file__).parent]),
            "harbor": Python.pin(PINS, "harbor[kernel]"),
            "host": host_facts("minimal"),
        },
    )


def _arm(workspace: Workspace, catalogue: Catalogue, name: str) -> ArmRecord:
    declared, _, browser = plain_name("arm", name).partition("@")
    arm = pick("arm", declared, catalogue.arm)
    arm = arm.model_copy(update={"browser": browser or arm.browser})
    if arm.browser not in (browsers := [KERNEL, *engine_names(sets.load_set(workspace))]):
        raise UsageError(f"Arm {name}: {unknown('browser', arm.browser, browsers)}")
    toolset = catalogue.toolset[arm.toolset].model_copy(deep=True)
    package = _PACKAGES.get(toolset.program or "")
    return ArmRecord(
        arm=arm,
        toolset=toolset,
        toolset_version=package and Node.pin(PINS, package),
        configurator=catalogue.configurator[arm.configurator] if arm.configurator else None,
        job_directory=str(arm_folder(Path(), name) / "job"),
    )


def _mismatch(own: ArmRecord, suite: Suite) -> str | None:
    arm, toolset = own.arm, own.toolset
    if suite.kind == "local" and own.remote:
        return "a Kernel browser cannot reach apps on this machine. Choose an engine, as ARM@ENGINE."
    if suite.kind == "clawbench" and not own.remote:
        return "its tasks need the browser that Harbor makes. Choose it, as ARM@kernel."
    if arm.agent == "oracle" and not (suite.kind == "local" and toolset.script):
        return "the oracle needs the local suite, and a toolset that has a script."
    if toolset.build and not (own.remote and arm.has_shell):
        return f"{arm.toolset} lives in a Kernel trial's image, for codex and claude-code. Choose another toolset."
    if toolset.program and toolset.program not in _PACKAGES:
        if own.remote and arm.has_shell:
            return f"a trial's image holds only the programs {' and '.join(_PACKAGES)}."
        if not (Path(toolset.program).is_absolute() and shutil.which(toolset.program)):
            return f"toolset.{arm.toolset}.program must be {', '.join(_PACKAGES)} or a program's absolute path."
    if not own.remote and (arm.configurator or arm.browser_settings):
        return "configurator and browser_settings are for Kernel browsers. Remove them."
    if taken := sorted({"timeout_seconds", "tags"} & arm.browser_settings.keys()):
        return f"browser_settings.{taken[0]} is set by the harness, so that no browser is left over. Remove it."
    return None


def _require_docker(arms: list[str]) -> None:
    if arms and not shutil.which("docker"):
        raise UsageError(f"{', '.join(arms)}: an agent with a shell runs only in a container. Install Docker.")


def _checked_ref(ref: str) -> str:
    if not re.fullmatch(r"\w[\w./+-]{0,199}", ref):
        raise UsageError(f"The ref {ref!r} is not a branch, a tag or a commit. Correct it.")
    return ref


def _commit(build: Build) -> str:
    """Resolved once, so that a push during the run cannot give its trials two servers."""
    if re.fullmatch("[0-9a-fA-F]{40}", build.ref):
        return build.ref.lower()
    names = [f"refs/tags/{build.ref}^{{}}", f"refs/tags/{build.ref}", f"refs/heads/{build.ref}", f"refs/{build.ref}"]
    names.append(build.ref)
    listed = subprocess.run(["git", "ls-remote", "--", build.repository, *names], capture_output=True, text=True)
    commits = {name: commit for commit, name in map(str.split, listed.stdout.splitlines())}
    if commit := next((commits[name] for name in names if name in commits), None):
        return commit
    problem = "cannot be reached" if listed.returncode else f"has no ref {build.ref}"
    raise UsageError(f"{build.repository} {problem}. Give --ref a branch, a tag or all 40 digits of a commit.")


def choose_tasks(goals: dict[str, str], request: Request) -> dict[str, str]:
    for pattern in request.tasks:
        if not fnmatch.filter(goals, pattern):
            raise UsageError(f"--task: {unknown('task', pattern, goals)}")
    chosen = [task for task in goals if any(fnmatch.fnmatch(task, pattern) for pattern in request.tasks or ["*"])]
    return {task: goals[task] for task in chosen[: request.limit]}
