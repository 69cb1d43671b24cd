"""The build graph, as doit tasks. `dodo.py` and `hbench doit` both load it."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from doit.exceptions import TaskFailed

from harness.build import targets
from harness.build.adapters import AdapterBuild, fixture_packages
from harness.build.presets import REPORTED
from harness.build.toolchains import NEEDS, BuildError
from harness.drivers.catalogue import drivers
from harness.errors import UsageError
from harness.parity.target import ParityReport
from harness.workspace import Workspace
lazy from harness.build.audit import audit

Declaration = dict[str, Any]

CONFIG = {
    "default_tasks": ["report:quick"],
    "verbosity": 2,
    "reporter": "executed-only",
    # Each target keeps its own stamp, so doit has no state to share between processes or to lose in a kill.
    "backend": "sqlite3",
    "dep_file": ":memory:",
}


@dataclass
class _Check:
    """doit's `uptodate`. `doit info` prints it."""

    target: targets.Target
    reasons: list[str] = field(default_factory=list)

    def __call__(self) -> bool:
        try:
            self.reasons = self.target.stale()
        except (UsageError, BuildError) as error:
            self.reasons = [str(error)]
        return not self.reasons

    def __str__(self) -> str:
        details = self.target.details() if isinstance(self.target, targets.RunDirectory) else []
        return "\n    - ".join([*self.reasons, *details])


def _action(make: Callable[[], None]) -> Callable[[], TaskFailed | None]:
    def action() -> TaskFailed | None:
        try:
            make()
        except (UsageError, BuildError, OSError) as error:
            return TaskFailed(str(error))
        except KeyboardInterrupt:
            sys.exit(130)
        return None

    return action


def _declare(target: targets.Target, doc: str, **fields: Any) -> Declaration:
    return {
        "actions": [_action(target.make)],
        "uptodate": [_Check(target)],
        "targets": target.files,
        "doc": doc,
        **fields,
    }


def _asked_for(*names: str) -> bool:
    return not set(names).isdisjoint(sys.argv)


def tasks(root: Path) -> dict[str, Any]:
    """The namespace of a dodo file."""
    workspace = Workspace(root)

    def task_engines() -> Declaration:
        target = targets.Engines(workspace, _asked_for("engines"))
        return _declare(target, "Find or install Chrome and Lightpanda, and activate the set")

    def task_toolchains() -> Iterator[Declaration]:
        """Find or install a language's tools. An adapter does so itself, on need"""
        for name in NEEDS:
            yield _declare(targets.Toolchain(workspace, name), "From PATH, or else conda-forge", name=name)

    def task_adapters() -> Iterator[Declaration]:
        """Install the drivers and build their adapters"""
        for name, driver in drivers().items():
            target = targets.Adapter(AdapterBuild(workspace, driver), _asked_for("adapters", f"adapters:{name}"))
            yield _declare(target, f"{driver.package}, on {driver.toolchain}", name=name)

    def task_packages() -> Declaration:
        return _declare(targets.Packages(fixture_packages(workspace)), "Install React, Vue and jQuery for the fixtures")

    def task_runs() -> Iterator[Declaration]:
        """Measure what the attempt store lacks, and assemble a run"""
        for name, about in REPORTED.items():
            target = (targets.ResourceRounds if name == "resources" else targets.RunDirectory)(workspace, name)
            yield _declare(target, f"runs/{name}/: {about}", name=name, task_dep=target.needs)

    def task_report() -> Iterator[Declaration]:
        """Score a run and write its report"""
        for name, about in REPORTED.items():
            target = targets.Report(workspace, name)
            yield _declare(target, f"reports/{name}.md and .html: {about}", name=name, task_dep=[f"runs:{name}"])
        about = "reports/parity.md and .html: the Playwright routines on every engine, against Chromium"
        yield _declare(ParityReport(workspace), about, name="parity", task_dep=["engines"])

    def task_audit() -> Declaration:
        def prove() -> None:
            findings = audit(workspace, None)
            if findings.problems:
                raise UsageError("\n".join(findings.problems))
            print(findings.summary)

        return {"actions": [_action(prove)], "doc": "Prove that the reports follow from their inputs"}

    creators = (task_engines, task_toolchains, task_adapters, task_packages, task_runs, task_report, task_audit)
    return {"DOIT_CONFIG": CONFIG} | {creator.__name__: creator for creator in creators}
