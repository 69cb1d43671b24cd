from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from harness.errors import UsageError
lazy from harness.files import write_atomically
lazy from harness.parity.records import find_parity_run
lazy from harness.parity.report import render_stored, report_paths
lazy from harness.reporting.render import REPORT_SUFFIXES, render_report
lazy from harness.scoring.comparable import mixes_local_and_remote, side_by_side
lazy from harness.store.runs import find_run, read_run


def report(
    context: Context,
    runs: Annotated[
        list[str], Argument(metavar="RUN...", help="Run ids or directories. Several, oldest first, add the trend.")
    ],
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="FILE", help=".md or .html. Default: both, in reports/.")
    ] = None,
) -> None:
    """Write a run's report. Given several runs, it is the last one's, with the trend across all.

    Given a local run and remote ones, it has their engines side by side, on the comparable tasks.
    """
    if output and output.suffix.lower() not in REPORT_SUFFIXES:
        raise UsageError(f"-o {output}: the name must end in .md or .html.")
    if len(runs) == 1 and (parity := find_parity_run(context.obj, runs[0])):
        for path in [output] if output else report_paths(context.obj, parity.name):
            write_atomically(path, render_stored(parity, path.suffix.lower()))
            print(context.obj.show(path))
        return
    directories = [find_run(context.obj, run).resolve() for run in runs]
    *earlier, measured = map(read_run, directories)
    # A run's own report stays as `audit` expects it.
    stem = context.obj.reports / ("trends" if earlier else "") / directories[-1].name
    if mixes_local_and_remote([*earlier, measured]):
        earlier, measured = [], side_by_side([*earlier, measured])
        stem = context.obj.reports / "comparisons" / "+".join(directory.name for directory in directories)
    for path in [output] if output else [Path(f"{stem}{suffix}") for suffix in REPORT_SUFFIXES]:
        write_atomically(path, render_report(measured, path.suffix.lower(), earlier))
        print(context.obj.show(path))
