from typing import Annotated

from typer import Argument, Context

lazy from harness.reporting.changes import diff_lines
lazy from harness.store.runs import find_run, read_run


def diff(
    context: Context,
    before: Annotated[str, Argument(metavar="RUN", help="The earlier run: a run id or a run directory.")],
    after: Annotated[str, Argument(metavar="RUN", help="The later run.")],
) -> None:
    """Say which inputs differ between two runs, then list regressions, fixes and flakiness."""
    print(*diff_lines(*(read_run(find_run(context.obj, name)) for name in (before, after))), sep="\n")
