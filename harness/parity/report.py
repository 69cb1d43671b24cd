"""A parity run for people: on the terminal, as Markdown and as a page."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from jinja2 import ChoiceLoader, FileSystemLoader
from markupsafe import Markup

from harness.files import write_atomically
from harness.parity.records import read_run
from harness.parity.view import HEADINGS, Finding, RoutineView, View, milliseconds
from harness.reporting import charts, render
from harness.reporting.terminal import table
from harness.reporting.text import Verbatim, clip, printable, visible
from harness.workspace import Workspace

TEMPLATES = Path(__file__).with_name("templates")
_FINDINGS_ON_THE_TERMINAL = 5
_LINES_OF_A_MESSAGE = 6
_BAR_WIDTH = 40


def report_paths(workspace: Workspace, run_id: str) -> list[Path]:
    return [workspace.reports / f"{run_id}{suffix}" for suffix in render.REPORT_SUFFIXES]


def publish(workspace: Workspace, view: View) -> str:
    """Write both reports. Return the text for the terminal."""
    paths = report_paths(workspace, view.manifest.run_id)
    for path in paths:
        write_atomically(path, render_report(view, path.suffix))
    return "\n".join([*_terminal(view), f"Report: {' and '.join(map(workspace.show, paths))}"])


def render_stored(directory: Path, suffix: str) -> str:
    return render_report(View(read_run(directory)), suffix)


def render_report(view: View, suffix: str) -> str:
    shared = render.templates(suffix)
    assert shared.loader
    templates = shared.overlay(loader=ChoiceLoader([FileSystemLoader(TEMPLATES), shared.loader]))
    helpers = {"headings": HEADINGS, "milliseconds": milliseconds, "chart": _chart if suffix == ".html" else _bars}
    return templates.get_template(f"parity{suffix}").render(view=view, manifest=view.manifest, **helpers)


def _medians(routine: RoutineView) -> dict[str, float]:
    timed = [(each.timing.median_ms, each.engine) for each in routine.results if each.timing]
    return {engine: median for median, engine in sorted(timed)}


def _chart(routine: RoutineView) -> Markup:
    return charts.amounts_chart(medians, "ms") if (medians := _medians(routine)) else Markup()


def _bars(routine: RoutineView) -> list[Verbatim]:
    """For a code block. An engine's name is a plain name, so it cannot end one."""
    medians = _medians(routine)
    rows = [
        [name, f"{'█' * round(_BAR_WIDTH * median / max(medians.values())) or '▏'} {milliseconds(median)} ms"]
        for name, median in medians.items()
    ]
    return list(map(Verbatim, table(rows).splitlines()))


def _lines(heading: str, finding: Finding) -> Iterator[str]:
    yield visible(heading)
    for label, value in finding.lines:
        shown = [clip(visible(line), 400) for line in value.split("\n") if line.strip()][:_LINES_OF_A_MESSAGE]
        yield f"    {label + ':':8}" + "\n            ".join(shown)


def _terminal(view: View) -> Iterator[str]:
    for routine in view.routines:
        yield f"\n{printable(routine.name)}, on {printable(routine.record.site)}"
        if fault := routine.fault:
            yield from _lines(f"{fault.subject}: {routine.blame}", fault)
            continue
        yield table([HEADINGS, *([each.engine, each.verdict, *each.cells] for each in routine.results)])
        for name in routine.never_seen:
            yield f"COMPARE_STEPS names {visible(name)!r}, which the oracle never returned. Return it, or remove it."
        for finding in routine.unstable:
            yield from _lines(
                f"unstable  {finding.subject}: the oracle disagrees with itself, so it is not scored", finding
            )
        for result in routine.results:
            for finding, when in itertools.islice(result.findings.items(), _FINDINGS_ON_THE_TERMINAL):
                yield from _lines(f"{finding.status}  {result.engine}  {finding.subject}, in {when}", finding)
            if (more := len(result.findings) - _FINDINGS_ON_THE_TERMINAL) > 0:
                yield f"… and {more:,} more on {result.engine}, in the report"
    yield ""
    for name, absence in view.manifest.engines_skipped.items():
        yield f"Skipped {name}: {clip(printable(absence.reason), 200)}. To get it: {printable(absence.remedy)}"
    yield printable(view.summary)
