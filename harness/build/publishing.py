"""Where the files that follow from a run's rows are kept."""

from pathlib import Path

from harness.files import write_atomically
from harness.workspace import Workspace
lazy from harness.reporting.render import render_all
lazy from harness.reporting.terminal import cost_table, score_table
lazy from harness.scoring.scores import score
lazy from harness.store.runs import Run


def published_paths(workspace: Workspace, directory: Path) -> dict[str, Path]:
    """By the names that `render_all` gives them."""
    own = {name: directory / name for name in ("scores.json", "scorecard.md")}
    return own | {f"report{suffix}": workspace.reports / f"{directory.name}{suffix}" for suffix in (".md", ".html")}


def publish(workspace: Workspace, directory: Path, run: Run) -> str:
    """Write scores and reports. Return the score table and the report's path, for the terminal."""
    paths = published_paths(workspace, directory)
    for name, content in render_all(run).items():
        write_atomically(paths[name], content)
    markdown, page = (workspace.show(paths[name]) for name in ("report.md", "report.html"))
    profiled = run.manifest.parameters.resource_profile == "engine"
    return f"{cost_table(run) if profiled else score_table(run, score(run))}\nReport: {markdown} and {page}"
