from pathlib import Path
from typing import Annotated

from typer import Context, Option

from harness.cli.options import RunName
lazy from harness.build.bundle import pack
lazy from harness.store.runs import find_run


def bundle(
    context: Context,
    run: RunName,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="FILE", help="Default: reports/RUN.tar.gz.")
    ] = None,
) -> None:
    """Pack a run and its reports, with checksums."""
    directory = find_run(context.obj, run).resolve()
    path = output or context.obj.reports / f"{directory.name}.tar.gz"
    pack(directory, path)
    print(context.obj.show(path))
