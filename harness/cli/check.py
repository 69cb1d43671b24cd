from pathlib import Path
from typing import Annotated

from typer import Context, Exit, Option

from harness.cli.options import RunName
from harness.errors import UsageError
lazy from harness.files import write_atomically
lazy from harness.reporting import gate
lazy from harness.reporting.expected_file import read_expectations, write_expectations
lazy from harness.scoring import expectations
lazy from harness.scoring.results import results_of
lazy from harness.store.runs import find_run, read_run


def check(
    context: Context,
    run: RunName,
    expected: Annotated[Path, Option(metavar="FILE", help="The expectations, as TOML.")],
    update: Annotated[bool, Option("--update", help="Write the run's results to FILE first.")] = False,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Also write JUnit XML.")] = None,
) -> None:
    """Gate on expectations: a new failure, an unexpected pass or a task that did not run exits 1."""
    if junit and junit.resolve() == expected.resolve():
        raise UsageError(f"--junit {junit} would overwrite the expectations. Choose another file.")
    measured = read_run(find_run(context.obj, run))
    if measured.manifest.parameters.shard:
        raise UsageError(f"The run {run} is a shard. Join it with the others first: hbench merge RUN... --run-id ID")
    results = results_of(measured)
    lacking = any(each.verdict == "incomplete" for own in results.values() for each in own.values())
    incomplete = lacking or not measured.manifest.complete
    if incomplete and update:
        raise UsageError(f"The run {run} is incomplete, so {expected} is left as it is. Resume it, or make it again.")
    wanted = {} if update and not expected.exists() else read_expectations(expected)
    if update:
        earlier, wanted = wanted, expectations.updated(results, wanted)
        write_expectations(expected, wanted)
        print(f"{expected}: {gate.update_summary(earlier, wanted)}")
    checks = expectations.check(results, wanted)
    if junit:
        write_atomically(junit, gate.junit(measured.manifest, checks))
    print(*gate.findings(measured.manifest, checks), sep="\n")
    red = any(each.finding in expectations.RED for each in checks)
    if incomplete:
        print(f"The run {run} is incomplete. Resume it, or make it again.")
    elif not update:
        print("If these changes are meant, run this again with --update." if red else "The run is as expected.")
    raise Exit(1 if (red or incomplete) and not update else 0)
