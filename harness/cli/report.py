from pathlib import Path
from typing import Annotated

from typer import Context, Option

from harness.cli.options import RunName
from harness.errors import UsageError


def report(
    context: Context,
    run: RunName,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="FILE", help=".md or .html. Default: both, in reports/.")
    ] = None,
) -> None:
    """Write a run's report."""
    from harness.files import write_atomically
    from harness.reporting.render import REPORT_SUFFIXES, render_report
    from harness.store.runs import find_run, read_run

    if output and output.suffix.lower() not in REPORT_SUFFIXES:
        raise UsageError(f"-o {output}: the name must end in .md or .html.")
    directory = find_run(context.obj, run).resolve()
    measured = read_run(directory)
    for path in [output] if output else [context.obj.reports / f"{directory.name}{end}" for end in REPORT_SUFFIXES]:
        write_atomically(path, render_report(measured, path.suffix.lower()))
        print(context.obj.show(path))
