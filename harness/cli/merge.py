from typing import Annotated

from typer import Argument, Context, Option


def merge(
    context: Context,
    shards: Annotated[list[str], Argument(metavar="RUN...", help="Every shard, as a run id or a run directory.")],
    run_id: Annotated[str, Option(metavar="ID", help="Names runs/ID/.")],
) -> None:
    """Join the shards of a run, and score the whole."""
    from harness.build.publishing import publish
    from harness.build.shards import merge_shards

    print(publish(context.obj, *merge_shards(context.obj, shards, run_id)))
