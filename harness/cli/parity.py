from typing import Annotated

from typer import Argument, Context, Exit, Option

from harness.cli.options import Engines, names_in
from harness.errors import UsageError
lazy from harness.parity import roster
lazy from harness.parity.records import Parameters
lazy from harness.parity.report import publish
lazy from harness.parity.running import Request, measure, new_directory
lazy from harness.parity.view import View


def parity(
    context: Context,
    routines: Annotated[
        list[str] | None,
        Argument(metavar="[ROUTINE | FILE.py]...", help="Default: the built-in ones, and those in routines/."),
    ] = None,
    engines: Engines = None,
    iters: Annotated[int, Option(min=1, max=1000, metavar="N", help="Timed iterations, after a warm-up.")] = 10,
    live: Annotated[bool, Option("--live", help="Visit each routine's public site, not its fixture.")] = False,
    run_id: Annotated[str | None, Option(metavar="ID", help="Names runs/ID/. Default: the time.")] = None,
    deadline: Annotated[int, Option(min=1, max=3600, metavar="SECONDS", help="For one iteration.")] = 60,
    env: Annotated[
        list[str] | None, Option(metavar="NAME", help="Let routines read this variable. Repeatable.")
    ] = None,
    install: Annotated[str | None, Option(metavar="LIST", help="Install these engines, and run nothing.")] = None,
) -> None:
    """Run a Playwright routine on every engine, and compare what it sees with Chromium."""
    if install is not None:
        if routines or engines or not names_in(install):
            raise UsageError("--install takes a list of engines and nothing else: hbench parity --install patchright")
        roster.install(context.obj, names_in(install))
        print(f"Installed: {', '.join(names_in(install))}")
        return
    parameters = Parameters(iterations=iters, live=live, deadline_seconds=deadline)
    request = Request(routines or [], names_in(engines), env or [], parameters)
    view = View(measure(context.obj, request, new_directory(context.obj, run_id)))
    print(publish(context.obj, view))
    raise Exit(view.exit_status)
