from typing import Annotated

from typer import Context, Option, Typer

lazy from harness.store.attempts import AttemptStore
lazy from harness.store.runs import MANIFEST, read_run

app = Typer(no_args_is_help=True, help="Look after the attempt store.")


@app.command()
def prune(
    context: Context,
    older_than: Annotated[float, Option(min=0, metavar="DAYS", help="Keep attempts that are newer than this.")] = 0,
) -> None:
    """Remove the stored attempts that no run in runs/ holds."""
    held = {row.inputs for path in context.obj.runs.glob(f"*/{MANIFEST}") for row in read_run(path.parent).rows}
    with AttemptStore(context.obj) as store:
        removed, left = store.prune(held, older_than)
    print(f"Removed {removed:,} attempts; {left:,} are left.")
