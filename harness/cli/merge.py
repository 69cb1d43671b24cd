from typing import Annotated

from typer import Argument, Context, Option

lazy from harness.build.publishing import publish
lazy from harness.build.shards import merge_shards


def merge(
    context: Context,
    shards: Annotated[list[str], Argument(metavar="RUN...", help="Every shard, as a run id or a run directory.")],
    run_id: Annotated[str, Option(metavar="ID", help="Names runs/ID/.")],
) -> None:
    """Join the shards of a run, and score the whole."""
    print(publish(context.obj, *merge_shards(context.obj, shards, run_id)))
