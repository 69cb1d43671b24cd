from typing import Annotated

from typer import Context, Exit, Option

from harness.cli.options import Globs, Jobs, Subsets, Tags, selection_of
lazy from harness.build.biting import check_teeth
lazy from harness.reporting.text import printable


def teeth(
    context: Context,
    subset: Subsets = None,
    tag: Tags = None,
    task: Globs = None,
    seed: Annotated[str, Option(metavar="TEXT", help="Decides the expected values and the sample.")] = "default",
    sample: Annotated[int | None, Option(min=1, metavar="N", help="Only this many of the selected tasks.")] = None,
    do_nothing: Annotated[
        bool, Option("--do-nothing", help="Take everything away: after the handshake, Chrome only acknowledges.")
    ] = False,
    jobs: Jobs = None,
) -> None:
    """Find tasks that pass without what they exist to prove."""
    bites = check_teeth(context.obj, selection_of(subset, tag, task), seed, jobs, sample, do_nothing=do_nothing)
    for task_id, defect in bites.defects:
        print(f"{task_id}: {printable(defect)}")
    print(f"{len(dict(bites.defects)):,} of {bites.tasks:,} tasks without teeth, in {bites.checks:,} checks")
    raise Exit(1 if bites.defects else 0)
