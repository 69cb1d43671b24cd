"""An agent run's report, from its directory and nothing else."""

from pathlib import Path

from jinja2 import ChoiceLoader, FileSystemLoader

from harness.agents import summary
from harness.agents.record import AgentRun
from harness.files import write_atomically
from harness.reporting.render import REPORT_SUFFIXES, templates
from harness.workspace import Workspace


def render(run: AgentRun, suffix: str) -> str:
    shared = templates(suffix)
    assert shared.loader
    loader = ChoiceLoader([FileSystemLoader(Path(__file__).with_name("templates")), shared.loader])
    sections = [
        ("Pass rates", "Infrastructure and judge errors are in no rate. Intervals are Wilson's.", summary.pass_rates),
        (
            "Paired differences",
            "On the tasks that both arms have graded, with Newcombe's interval and McNemar's exact p. "
            "The ratios are of totals over the tasks that both pass.",
            summary.differences,
        ),
        ("Time, tokens and cost", "Time, CPU and steps are medians. Tokens and cost are totals.", summary.costs),
        ("Arms", "Job directories are within the run's directory.", summary.setup),
    ]
    return (shared.overlay(loader=loader).get_template(f"agents{suffix}")).render(
        record=run.record,
        warnings=summary.warnings(run),
        sections=[(title, note, table) for title, note, make in sections if len(table := make(run)) > 1],
        rows={(row.task_id, row.arm): row for row in run.rows},
    )


def write_reports(workspace: Workspace, run: AgentRun, name: str, output: Path | None = None) -> list[Path]:
    paths = [output] if output else [workspace.reports / f"{name}{suffix}" for suffix in REPORT_SUFFIXES]
    for path in paths:
        write_atomically(path, render(run, path.suffix.lower()))
    return paths
