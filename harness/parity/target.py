"""`doit report:parity`. Checking it imports nothing heavy."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from harness.build.stamps import Stamp
from harness.build.toolchains import BuildError
from harness.engines.pins import binary_digest
from harness.errors import UsageError
from harness.files import digest_of, tree_digest
from harness.notices import notice
from harness.parity.environments import FIREFOX_SETTING, LOOP, PACKAGES, SOURCE, Environment
from harness.workspace import PACKAGE, Workspace
lazy from harness.parity.records import read_run
lazy from harness.parity.report import publish
lazy from harness.parity.running import Request, measure
lazy from harness.parity.view import View
lazy from harness.store.runs import set_aside

RUN_ID = "parity"
_ENVIRONMENTS = [name for name in PACKAGES if name != "stock-firefox"]
_REPORTING = [PACKAGE / "parity" / name for name in ("view.py", "figures.py", "report.py", "templates")]


@dataclass
class ParityReport:
    """Measures again when an input of the run has changed. After any other edit it only renders."""

    workspace: Workspace

    @property
    def files(self) -> list[Path]:
        return [self.workspace.reports / f"{RUN_ID}{suffix}" for suffix in (".md", ".html")]

    def stale(self) -> list[str]:
        return self._run_stale() or Stamp(self.workspace, "report-parity").stale(self._report_inputs(), self.files)

    def make(self) -> None:
        self.workspace.artifacts.mkdir(exist_ok=True)
        with FileLock(self.workspace.artifacts / "run-parity.lock"):
            if self._run_stale():
                self._measure()
            inputs, view = self._report_inputs(), View(read_run(self._directory))
            print(publish(self.workspace, view))
            if view.faults:
                Stamp(self.workspace, "run-parity").path.unlink()
                raise UsageError("A routine fails on the oracle. Correct it, or move it out of routines/.")
            Stamp(self.workspace, "report-parity").write(inputs, self.files)

    def _measure(self) -> None:
        for name in _ENVIRONMENTS:
            try:
                Environment(self.workspace, name).obtain()
            except BuildError as error:
                notice(f"{name}: {error}")
        inputs = self._run_inputs()
        if self._directory.exists():
            kept = set_aside(self._directory, tree_digest([self._directory])[:12])
            notice(f"{RUN_ID}: the run before is kept as {self.workspace.show(kept)}")
        measure(self.workspace, Request(), self._directory)
        Stamp(self.workspace, "run-parity").write(inputs, self._run_files)

    @property
    def _directory(self) -> Path:
        return self.workspace.runs / RUN_ID

    @property
    def _run_files(self) -> list[Path]:
        return [self._directory / name for name in ("parity_manifest.json", "results.jsonl")]

    def _run_stale(self) -> list[str]:
        return Stamp(self.workspace, "run-parity").stale(self._run_inputs(), self._run_files)

    def _run_inputs(self) -> dict[str, str]:
        workspace, playwright = self.workspace, Environment(self.workspace, "playwright")
        own = [path for path in sorted((PACKAGE / "parity").glob("*.py")) if path not in _REPORTING]
        shared = [PACKAGE / part for part in ("site", "engines", "processes", "drivers")]
        firefox = shutil.which(os.environ.get(FIREFOX_SETTING, ""))
        installed = [
            [Environment(workspace, name).present for name in _ENVIRONMENTS],
            [playwright.has_browser(name) for name in ("firefox", "webkit")],
            firefox and binary_digest(workspace, Path(firefox)),
        ]
        return {
            "the code that measures": tree_digest([*own, *shared, SOURCE, LOOP]),
            "a routine": tree_digest([workspace.root / "routines"]),
            "a fixture": tree_digest(workspace.sources("fixtures")),
            "an engine": digest_of([Stamp(workspace, "engines").read().get("inputs"), installed]),
        }

    def _report_inputs(self) -> dict[str, str]:
        code = tree_digest([*_REPORTING, PACKAGE / "reporting"])
        return {"the run": tree_digest(self._run_files), "a template or the code that reports": code}
