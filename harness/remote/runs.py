"""`hbench remote check` and `run`: the preflight, then a run directory like any other."""

import asyncio
import contextlib
import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from harness.build.adapters import fixture_packages
from harness.build.describing import describe
from harness.build.fresh_runs import new_run, refuse_taken
from harness.build.planning import Prepared, runnable
from harness.build.running import fill_run, holding
from harness.corpus.load import Corpus, load_corpus
from harness.engines import sets
from harness.engines.catalogue import CHROME
from harness.engines.pins import Engine, verified
from harness.errors import UsageError
from harness.files import digest_of, tree_digest
from harness.notices import notice
from harness.remote import credentials
from harness.remote.blame import Judge, measure_remote
from harness.remote.planning import Outline, command_of, exposure_of, outline
from harness.remote.preflight import Preflight, Red
from harness.remote.recipe import Recipe
from harness.remote.seat import open_remote
from harness.remote.service import Service
from harness.runner.plan import Attempt, Plan
from harness.runner.rig import Equipment, Rig, open_rig
from harness.store import runs
from harness.store.manifest import Parameters, RemoteRecord
from harness.store.rows import Outcome, Row
from harness.store.runs import Run
from harness.workspace import Workspace, plain_name


@dataclass(frozen=True)
class _HostedEngine(Engine):
    """Known only by what it says of itself."""

    identity: Mapping[str, str]

    @cached_property
    def arguments(self) -> list[str]:
        return []

    @cached_property
    def digest(self) -> str:
        """Covers this lane's code, which judges only remote attempts."""
        return digest_of([self.name, self.identity, tree_digest([Path(__file__).parent])])


class Remote:
    """A recipe with its variables filled in. Making one connects to nothing."""

    def __init__(self, workspace: Workspace, recipe: Recipe) -> None:
        self.workspace, self.recipe = workspace, recipe
        access = credentials.resolve(recipe)
        self.exposure = exposure_of(recipe, access.url)
        # Until it is known, the browser is taken for shared: such a one is never told to close.
        self.service = Service(access, recipe.settings.limits, shared=recipe.settings.browser != "per_connection")
        if access.secrets and access.url.scheme in ("ws", "http") and not credentials.is_loopback(access.url):
            notice("The endpoint is not encrypted, so others on the network can read its credentials. Prefer wss://.")

    def check(self, show: Callable[[str, str], None], corpus: Corpus | None = None) -> RemoteRecord:
        """Raises Red at the first check that fails."""
        sources = (corpus or load_corpus(self.workspace)).sources
        folders = sorted({source.fixture.folder for source in sources if source.fixture})
        equipment = Equipment(self.workspace, {}, {}, fixture_packages(self.workspace).modules)
        found: dict[str, str] = {}

        async def preflight() -> RemoteRecord:
            async with open_rig(equipment) as local, open_remote(local, self.service, self.exposure) as rig:
                checking = Preflight(rig, self.recipe.engine)
                async for name, result in checking.checks(self.recipe.settings.browser, folders):
                    show(name, found.setdefault(name, result))
            return RemoteRecord(
                endpoint=credentials.shown_endpoint(self.recipe),
                fixtures_url=self.service.access.redact(str(self.exposure.url or "loopback")),
                command=[self.workspace.portable(word) for word in command_of(self.recipe)],
                shared_browser=self.service.shared,
                round_trip_ms=round(checking.round_trip * 1000, 1),
                preflight=found,
            )

        return asyncio.run(preflight())

    def start(self, given: Mapping[str, Any], run_id: str | None, show: Callable[[str, str], None]) -> tuple[Path, Run]:
        refuse_taken(self.workspace, run_id)
        plan, run = self._prepare(given, show)
        with new_run(self.workspace, run_id) as directory:
            run.manifest.run_id = directory.name
            self._fill(directory, run, plan, {})
        return directory, run

    def resume(self, given: Mapping[str, Any], run_id: str, show: Callable[[str, str], None]) -> tuple[Path, Run]:
        """Measure the attempts that the run lacks, and those that are `infra`."""
        directory, name = runs.find_run(self.workspace, plain_name("run id", run_id)), self.recipe.engine
        with holding(directory):
            before = runs.read_run(directory)
            if not (record := before.manifest.remotes.get(name)):
                raise UsageError(f"{run_id} is no run of the remote engine {name}. Check --run-id and --name.")
            own = dict(before.manifest.parameters)
            if differing := [each for each in given if each != "jobs" and given[each] != own[each]]:
                raise UsageError(f"{run_id} was started with another {differing[0]}. Leave that option out.")
            self.service.identity = before.manifest.engines[name].identity
            self.service.identity_changes += record.identity_changes
            self.service.faults.update(record.faults)
            plan, run = self._prepare({**own, **given}, show)
            known = {row.inputs: row for row in before.rows if row.status != "infra"}
            if known.keys() - {attempt.inputs for attempt in plan.attempts}:
                raise UsageError(f"{run_id} cannot go on, since its inputs have changed. Start a new run.")
            run.manifest.run_id, run.manifest.started = run_id, before.manifest.started
            self._fill(directory, run, plan, known)
        return directory, run

    def _prepare(self, given: Mapping[str, Any], show: Callable[[str, str], None]) -> tuple[Plan, Run]:
        name = self.recipe.engine
        planned = outline(self.workspace, self.recipe, given, secure=self.exposure.secure)
        try:
            record = self.check(show, planned.corpus)
        except Red as red:
            raise UsageError(f"The preflight failed, so nothing was run.\n{red}") from None
        if self.service.shared:
            planned.parameters.jobs = 1
        prepared = self._equip(planned)
        run = describe(prepared, "")
        manifest, parameters = run.manifest, planned.parameters
        manifest.argv = [*record.command, *parameters.selection.arguments(), "--seed", parameters.seed]
        manifest.argv += ["--k", str(parameters.k)]
        manifest.engines_not_installed, manifest.not_comparable = {}, planned.not_comparable
        manifest.engines[name].identity, manifest.engines[name].remote = self.service.identity or {}, record
        return prepared.plan, run

    def _equip(self, planned: Outline) -> Prepared:
        workspace, name, identity = self.workspace, self.recipe.engine, self.service.identity or {}
        tasks, adapters, not_run = runnable(workspace, planned.tasks)
        pin = sets.Pin.model_construct(binary="", version=identity.get("product", "unversioned"), sha256="")
        engines: dict[str, Engine] = {name: _HostedEngine(name, pin, workspace, identity)}
        engine_set = sets.load_set(workspace, None)
        with contextlib.suppress(UsageError):
            engines[CHROME] = verified(workspace, engine_set, CHROME)  # the control for a lost worker
        equipment = Equipment(workspace, engines, adapters, fixture_packages(workspace).modules, frozenset([name]))
        return Prepared(Plan(planned.parameters, tasks, equipment), planned.corpus, engine_set, not_run)

    def _fill(self, directory: Path, run: Run, plan: Plan, known: Mapping[str, Row]) -> None:
        name, service = self.recipe.engine, self.service
        record = run.manifest.remotes[name]

        def note() -> None:
            record.identity_changes, record.faults = service.identity_changes, dict(sorted(service.faults.items()))

        async def measure(
            local: Rig,
            attempts: Iterable[Attempt],
            parameters: Parameters,
            finished: Callable[[Attempt, Outcome], None],
        ) -> None:
            try:
                async with open_remote(local, service, self.exposure) as rig:
                    await measure_remote(Judge(rig, name), attempts, parameters.jobs or 1, finished)
            finally:
                note()
                runs.write_manifest(directory, run.manifest)

        note()
        again = shlex.join([*command_of(self.recipe), "--resume", "--run-id", directory.name])
        try:
            fill_run(directory, run, plan, known, measurer=measure)
        except KeyboardInterrupt:
            notice(f"\nTo go on from here: {again}")
            raise
        if any(row.status == "infra" for row in run.rows):
            notice(f"To try the infra attempts again: {again}")
