import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit, Option, Typer, confirm

from harness.cli.options import AsJson, RunName, names_in
from harness.errors import UsageError
from harness.notices import notice
lazy from harness.agents import publishing, summary
lazy from harness.agents.catalogue import load_catalogue
lazy from harness.agents.lane import Lane
lazy from harness.agents.planning import Request
lazy from harness.agents.preparing import prepare
lazy from harness.agents.record import Record, find_run, read_run
lazy from harness.agents.report import write_reports
lazy from harness.agents.running import run_arms
lazy from harness.reporting.render import REPORT_SUFFIXES
lazy from harness.reporting.terminal import table
lazy from harness.reporting.text import counted, printable

app = Typer(no_args_is_help=True, help="Measure whole agents on web tasks.")


@app.command("list")
def list_declarations(context: Context, as_json: AsJson = False) -> None:
    """List benchmarks, suites, arms, toolsets and configurators."""
    catalogue = load_catalogue(context.obj)
    rows = [[kind, name, printable(own.about)] for kind, declared in catalogue for name, own in declared.items()]
    print(catalogue.model_dump_json(indent=2) if as_json else table(rows))


@app.command()
def run(
    context: Context,
    benchmark: Annotated[str, Argument(metavar="BENCHMARK")],
    arms: Annotated[
        str | None, Option(metavar="LIST", help="ARM or ARM@ENGINE, separated by commas. Default: the benchmark's.")
    ] = None,
    limit: Annotated[int | None, Option(min=1, metavar="N", help="Only the first N tasks.")] = None,
    task: Annotated[list[str] | None, Option(metavar="GLOB", help="Only these tasks. Repeatable.")] = None,
    run_id: Annotated[str | None, Option(metavar="ID", help="Default: the time.")] = None,
    seed: Annotated[str | None, Option(metavar="TEXT", help="Of the local suite's values.")] = None,
    jobs: Annotated[int | None, Option(min=1, max=64, metavar="N", help="Trials at once in each arm.")] = None,
    ref: Annotated[str | None, Option("--ref", metavar="REF", help="Of a toolset that is built from source.")] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Prepare and check all, and start nothing. Needs no key.")
    ] = False,
    yes: Annotated[bool, Option("--yes", help="Do not ask before a paid run.")] = False,
) -> None:
    """Run a benchmark's arms side by side, through Harbor."""
    workspace = context.obj
    request = Request(benchmark, names_in(arms), task or [], limit, run_id, seed, jobs, ref, dry_run)
    directory, record = prepare(workspace, request, lambda record: _agree(record, ask=not (yes or dry_run)))
    if dry_run:
        print(f"Harbor accepts the tasks and jobs in {workspace.show(directory)}/arms/. No trial was started.")
        return
    ended = run_arms(Lane(workspace), directory, record)
    measured = read_run(directory)
    tables = [rows for rows in (summary.pass_rates(measured), summary.differences(measured)) if len(rows) > 1]
    print(*map(table, tables), *map(printable, summary.warnings(measured)), sep="\n\n")
    print("", *map(workspace.show, write_reports(workspace, measured, directory.name)), sep="\n")
    if ended.interrupted:
        raise Exit(130)
    unmeasured = record.arms.keys() - {row.arm for row in measured.rows if row.graded}
    for arm, row in {row.arm: row for row in measured.rows if row.arm in unmeasured}.items():
        notice(f"{arm}: no trial could be graded. {printable(row.reason)}")
    if unmeasured or not ended.tidy or any(own.exit_status for own in record.arms.values()):
        raise Exit(1)


def _agree(record: Record, *, ask: bool) -> None:
    tasks, arms, limits = len(record.tasks), len(record.arms), record.limits
    print(
        f"{counted(tasks * arms, 'trial')}: {counted(tasks, 'task')} × {counted(arms, 'arm')}, "
        f"each of at most {limits.steps} steps and {limits.seconds} s",
        flush=True,
    )
    if ask and record.paid and sys.stdin and sys.stdin.isatty():
        confirm("These use paid services. Go on?", abort=True)


@app.command()
def report(
    context: Context,
    run: RunName,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="FILE", help=".md or .html. Default: both, in reports/.")
    ] = None,
) -> None:
    """Write a run's report, also if the run was cut off."""
    if output and output.suffix.lower() not in REPORT_SUFFIXES:
        raise UsageError(f"-o {output}: the name must end in .md or .html.")
    directory = find_run(context.obj, run)
    print(*map(context.obj.show, write_reports(context.obj, read_run(directory), directory.name, output)), sep="\n")


@app.command()
def publish(
    context: Context,
    run: RunName,
    project: Annotated[str, Option(metavar="NAME", help="The Braintrust project.")] = "headless-bench",
) -> None:
    """Send a run to Braintrust, as an experiment for each arm."""
    directory = find_run(context.obj, run)
    if problem := publishing.publish(context.obj, directory, project):
        print(f"The upload to Braintrust failed. {problem}\nPublishing again adds no row twice.", file=sys.stderr)
        raise Exit(1)
    print(f"Published {directory.name} to the Braintrust project {project}.")
