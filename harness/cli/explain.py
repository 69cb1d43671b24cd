import shutil
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from harness.cli.options import RunName
lazy from harness.build import explaining
lazy from harness.store.runs import find_run, read_run


def explain(
    context: Context,
    run: RunName,
    task: Annotated[str, Argument(metavar="TASK", help="A task id, or an end of one that only one task has.")],
    engine: Annotated[str, Option(metavar="NAME", help="The engine that fails it.")],
    against: Annotated[str, Option(metavar="NAME", help="The engine to compare with.")] = "chrome",
    engine_set: Annotated[str | None, Option("--set", metavar="SET", help="Default: the run's engine set.")] = None,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="FILE", help="The script. Default: in reports/explain/.")
    ] = None,
) -> None:
    """Replay a task on an engine and on Chrome, show where they part, and write a script that shows the fault."""
    measured, width = read_run(find_run(context.obj, run)), shutil.get_terminal_size((160, 0)).columns
    question = explaining.Question(measured, task, engine, against, engine_set, output, width)
    print(explaining.explain(context.obj, question))
