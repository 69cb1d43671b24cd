from typing import Annotated

from typer import Argument, Context, Exit

lazy from harness.build.audit import audit as find_problems
lazy from harness.reporting.text import printable


def audit(
    context: Context,
    name: Annotated[str | None, Argument(metavar="[RUN | BUNDLE]", help="Default: the runs that doit built.")] = None,
) -> None:
    """Prove that a report follows from its inputs."""
    findings = find_problems(context.obj, name)
    print("\n".join(map(printable, findings.problems)) or findings.summary)
    raise Exit(1 if findings.problems else 0)
