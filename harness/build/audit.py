"""Proving that a report follows from its inputs. Everything is hashed again, and no browser is launched."""

import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.build import bundle
from harness.build.adapters import AdapterBuild
from harness.build.presets import REPORTED
from harness.build.publishing import published_paths
from harness.corpus.load import read_corpus
from harness.corpus.values import attempt_seed
from harness.drivers.catalogue import drivers
from harness.engines import sets
from harness.engines.pins import is_installed
from harness.errors import NewerFormat, UsageError
from harness.files import file_digest
from harness.reporting.render import render_all
from harness.runner.plan import measuring_digest, task_digests
from harness.scoring.scores import derive, score
from harness.store import runs
from harness.store.runs import Run
from harness.workspace import Workspace


@dataclass
class Findings:
    problems: list[str]
    summary: str


def audit(workspace: Workspace, name: str | None) -> Findings:
    """`name` is a run or a bundle. Without it, the runs that doit has built."""
    if name and Path(name).is_file():
        return Findings(list(_bundle_problems(Path(name))), f"{name}: whole, and its reports regenerate byte for byte")
    built = [workspace.runs / run_id for run_id in REPORTED if (workspace.runs / run_id).is_dir()]
    directories = [runs.find_run(workspace, name).resolve()] if name else built
    if not directories:
        raise UsageError("doit has built no run here. Name one, or build one: hbench doit report:quick")
    problems = []
    for directory in directories:
        shown = workspace.show(directory)
        found, run = run_problems(directory, shown)
        problems += found
        if run:
            paths = published_paths(workspace, directory)
            required = directory in built
            published = {key: path for key, path in paths.items() if required or path.exists()}
            problems += _report_problems(run, published, workspace)
            problems += (f"{shown}: {problem}" for problem in _input_problems(workspace, run))
    names = ", ".join(directory.name for directory in directories)
    return Findings(problems, f"{names}: rows, scores and reports follow from the inputs")


def run_problems(directory: Path, shown: str) -> tuple[list[str], Run | None]:
    """The run is returned only if its files are as it left them."""
    try:
        if not runs.read_manifest(directory).complete:
            return [f"{shown}: the run is incomplete. Let it finish first."], None
    except NewerFormat:
        raise
    except UsageError as error:
        return [str(error)], None
    if edited := runs.edited_files(directory):
        return [
            f"{shown}/{name}: was edited or removed after the run. Restore it, or build again." for name in edited
        ], None
    run = runs.read_run(directory)
    if run.manifest.parameters.shard:
        return [f"{shown}: is a shard. Join it with the others first: hbench merge RUN... --run-id ID"], None
    return [f"{shown}/{runs.RESULTS}: {problem}" for problem in _row_problems(run)], run


def _row_problems(run: Run) -> Iterator[str]:
    parameters = run.manifest.parameters
    numbers = range(1, parameters.k + 1)
    planned = [(task.task_id, engine, n) for task in run.tasks for engine in run.manifest.engines for n in numbers]
    if [(row.task_id, row.engine, row.attempt) for row in run.rows] != planned:
        yield "does not hold each planned attempt exactly once"
    if any(row.seed != attempt_seed(parameters.seed, row.task_id, row.attempt) for row in run.rows):
        yield "has a seed that does not follow from the run's"
    stated = [(row.status, row.score_included) for row in run.rows]
    derive(run, score(run))
    if stated != [(row.status, row.score_included) for row in run.rows]:
        yield "has a status or score_included that does not follow from the scoring rules"


def _report_problems(run: Run, paths: Mapping[str, Path], workspace: Workspace) -> Iterator[str]:
    rendered = render_all(run)
    for name, path in paths.items():
        if not path.is_file():
            yield f"{workspace.show(path)}: is missing. Build it again."
        elif path.read_bytes() != rendered[name].encode():
            yield f"{workspace.show(path)}: is not what the run gives. It was edited, or another release wrote it."


def _input_problems(workspace: Workspace, run: Run) -> Iterator[str]:
    manifest = run.manifest
    if manifest.digests["harness"] != measuring_digest():
        yield "the code that measures differs from the run's"
    yield from _engine_problems(workspace, run)
    for name, record in manifest.drivers.items():
        build = AdapterBuild(workspace, drivers()[name]) if name in drivers() else None
        if record.source and not (build and build.source_digest() == record.source):
            yield f"adapters/{name}: the adapter or its pin differs from the run's"
        elif build and build.compiled and build.compiled.is_file() and file_digest(build.compiled) != record.compiled:
            yield f"{workspace.show(build.compiled)}: differs from the run's"
    corpus = read_corpus(workspace)
    yield from corpus.problems
    selected = [task for task in corpus.tasks if manifest.parameters.selection.admits(task)]
    selected = [task for task in selected if task.subset not in manifest.subsets_not_run]
    selected = [task for task in selected if task.id not in manifest.not_comparable]
    now, then = task_digests(selected), {task.task_id: task.digest for task in run.tasks}
    differing = {task.source.name: task for task in selected if now[task.id] != then.get(task.id)}
    for task in differing.values():
        fixture = f", or its fixture {workspace.show(task.source.fixture.folder)}," if task.source.fixture else ""
        change = "differs from the run's" if task.id in then else "is new since the run"
        yield f"{task.source.file}: task {task.source.definition.name}{fixture} {change}"
    yield from (f"task {task_id} is no longer in the corpus" for task_id in sorted(then.keys() - now.keys()))


def _engine_problems(workspace: Workspace, run: Run) -> Iterator[str]:
    own_set = run.manifest.parameters.engine_set
    follows_active = run.manifest.run_id in REPORTED or own_set not in sets.set_names(workspace)
    engine_set = sets.load_set(workspace, None if follows_active else own_set)
    for name, record in run.manifest.engines.items():
        if record.remote:
            continue
        if not is_installed(workspace, engine_set, name):
            yield f"{name}: is not installed in set {engine_set.name}"
        elif (pin := engine_set.engines[name]).sha256 != record.sha256:
            yield f"{name}: the pin is now {pin.version} ({pin.sha256[:12]}), and the run's is {record.version}"
        elif file_digest(pin.path(workspace)) != record.sha256:
            yield f"{name}: {workspace.show(pin.path(workspace))} is not the pinned build"
        elif pin.launch and list(map(workspace.portable, pin.launch)) != record.arguments:
            yield f"{name}: its arguments differ from the run's"


def _bundle_problems(path: Path) -> Iterator[str]:
    with tempfile.TemporaryDirectory(prefix="hbench-") as folder:
        directory = Path(folder, "bundle")
        if damage := bundle.unpack(path, directory):
            yield from damage
            return
        problems, run = run_problems(directory, path.name)
        yield from problems
        if run:
            paths = {name: directory / name for name in bundle.RENDERED}
            yield from _report_problems(run, paths, Workspace(Path(folder)))
