import dataclasses
import json

from typer import Context, Exit

from harness.cli.options import AsJson, Engines, names_in
lazy from harness.build.doctor import examine
lazy from harness.reporting.text import printable


def doctor(context: Context, engines: Engines = None, as_json: AsJson = False) -> None:
    """Check pins, launches, identities and adapters."""
    checks = examine(context.obj, names_in(engines))
    if as_json:
        print(json.dumps([dataclasses.asdict(check) for check in checks], indent=2))
    else:
        for check in checks:
            remedy = f". Run: {check.remedy}" if check.remedy else ""
            print(f"{check.state:7}{check.name}: {printable(check.detail).rstrip('.')}{remedy}")
    raise Exit(1 if any(check.state == "red" for check in checks) else 0)
