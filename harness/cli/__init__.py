"""The `hbench` command. A verb's module parses and prints, and imports what it needs only when it is called."""

import argparse
import io
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from harness.cli import (
    agents,
    audit,
    bundle,
    check,
    diff,
    doctor,
    doit,
    engines,
    explain,
    fixtures,
    listing,
    merge,
    parity,
    remote,
    report,
    reproduce,
    run,
    store,
    teeth,
    validate,
)
from harness.errors import UsageError
from harness.workspace import Workspace

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
app.command("list")(listing.list_tasks)
for verb in (
    *(doctor.doctor, validate.validate, run.run, parity.parity, teeth.teeth),
    *(report.report, diff.diff, explain.explain, check.check),
    *(audit.audit, bundle.bundle, merge.merge, reproduce.reproduce),
):
    app.command()(verb)
app.command(context_settings=doit.PASS_THROUGH, add_help_option=False)(doit.doit)
for group in (engines, store, remote, fixtures, agents):
    app.add_typer(group.app, name=group.__name__.rpartition(".")[2])


@app.callback()
def _about(
    workspace: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Holds runs/, reports/ and your own tasks/. Default: here.")
    ] = None,
) -> None:
    """Which automation tasks work on a headless browser engine, through which driver, and at what cost."""


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # --workspace may stand before or after the verb.
    anywhere = argparse.ArgumentParser("hbench", add_help=False, allow_abbrev=False)
    anywhere.add_argument("--workspace", type=Path, default=Path())
    given, rest = anywhere.parse_known_args(arguments)
    try:
        if not given.workspace.is_dir():
            raise UsageError(f"--workspace {given.workspace}: no such directory. Create it, or correct the path.")
        app(rest, prog_name="hbench", obj=Workspace(given.workspace.resolve()))
    except UsageError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        print(f"{error.filename or 'hbench'}: {error.strerror or error}. Fix that, and try again.", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
