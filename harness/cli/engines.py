import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option, Typer

from harness.cli.options import AsJson, SetName
lazy from harness.engines import install, sets
lazy from harness.engines.pins import engine_names, install_command, is_installed
lazy from harness.reporting.terminal import table

app = Typer(no_args_is_help=True, help="List, add and switch engines.")


@app.command("list")
def list_engines(context: Context, engine_set: SetName = None, as_json: AsJson = False) -> None:
    """List a set's engines and pins."""
    workspace = context.obj
    chosen = sets.load_set(workspace, engine_set)
    entries: list[dict[str, Any]] = [
        {
            "name": name,
            "set": chosen.name,
            "installed": (installed := is_installed(workspace, chosen, name)),
            **{field: getattr(chosen.engines.get(name), field, None) for field in ("version", "sha256", "binary")},
            "install": None if installed else install_command(workspace, chosen, name),
        }
        for name in engine_names(chosen)
    ]
    if as_json:
        print(json.dumps(entries, indent=2))
        return
    rows = []
    for each in entries:
        where = each["binary"] if each["installed"] else f"not installed: {each['install']}"
        rows.append([each["name"], each["version"] or "", (each["sha256"] or "")[:12], where])
    names = ", ".join(sets.set_names(workspace))
    print(f"Set {chosen.name}. The active set is {sets.active_name(workspace)}, of: {names}")
    print(table([["engine", "version", "sha256", "binary"], *rows]))


@app.command()
def add(
    context: Context,
    name: Annotated[str, Argument(help="chrome, moli, lightpanda, obscura, chromedriver, or a new name.")],
    binary: Annotated[Path | None, Option(metavar="PATH", help="A build on this machine.")] = None,
    url: Annotated[str | None, Option("--url", metavar="URL", help="A binary, or a zip or tar archive.")] = None,
    version: Annotated[str | None, Option(metavar="V", help="A release of an engine that we know.")] = None,
    sha256: Annotated[str | None, Option(metavar="HEX", help="Of the binary, or of the download.")] = None,
    launch: Annotated[str | None, Option(metavar="ARGS", help="Its arguments, with {host} and {port}.")] = None,
    engine_set: SetName = None,
) -> None:
    """Pin an engine in a set. A new set starts as a copy of the active one."""
    origin = install.Origin(binary, url, version, sha256 and sha256.strip().lower())
    pin = install.add(context.obj, name, origin, launch, engine_set)
    print(f"{name} {pin.version}  sha256 {pin.sha256}")


@app.command()
def use(context: Context, name: Annotated[str, Argument(metavar="SET")]) -> None:
    """Make a set the active one."""
    sets.activate(context.obj, sets.load_set(context.obj, name))
    print(f"The active set is {name}.")
