"""Writes docs/drivers.md from the vocabulary and the drivers' own files: `python -m tests.drivers_page`."""

from harness.build.adapters import AdapterBuild
from harness.drivers.catalogue import drivers
from harness.drivers.vocabulary import SCENARIO
from harness.workspace import Workspace
from tests.support import ROOT

PAGE = ROOT / "docs" / "drivers.md"


def table(head, rows):
    return "\n".join("| " + " | ".join(cells) + " |" for cells in [head, ["---"] * len(head), *rows])


def mark(driver, op):
    return "no" if op in driver.missing else "script" if op in driver.scripted else "yes"


def page():
    every = list(drivers().values())
    overview = [
        [
            each.name,
            f"`{each.subset}`",
            each.toolchain,
            f"`{each.package}` in `{AdapterBuild(Workspace(ROOT), each).pinned_in}`",
        ]
        for each in every
    ]
    operations = [
        [
            f"`{op.name}`",
            ", ".join([*sorted(op.required), *(f"{name} (optional)" for name in sorted(op.optional))]),
            op.about,
        ]
        for op in SCENARIO.values()
    ]
    limits = [[each.name, f"`{what}`", why] for each in every for what, why in (each.missing | each.cannot).items()]
    sections = [
        "<!-- Written by python -m tests.drivers_page -->\n# Drivers",
        table(["Driver", "Subset", "Toolchain", "Pin"], overview),
        "## Driver by operation",
        "`yes`: the driver's own API. `script`: the adapter injects script, as that driver's users do."
        " `no`: see below.",
        table(["Operation", *drivers()], [[f"`{op}`", *(mark(each, op) for each in every)] for op in SCENARIO]),
        "## Operations",
        table(["Operation", "Arguments", "Meaning"], operations),
        "## What a driver cannot express",
        table(["Driver", "Operation or scenarios", "Reason"], limits),
    ]
    return "\n\n".join(sections) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
