"""Reports, from a run and nothing else."""

import functools
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from harness.documents import as_json
from harness.reporting import text
from harness.reporting.terminal import first_non_passes
from harness.scoring.scores import Scores, score
from harness.store.runs import SCORECARD, SCORES, Run

REPORT_SUFFIXES = (".md", ".html")


@functools.cache
def _templates(suffix: str) -> Environment:
    """Every value is escaped for its format."""
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=suffix == ".html",
        finalize=text.markdown if suffix == ".md" else None,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["share"] = text.share
    return environment


def _render(template: str, run: Run, scores: Scores) -> str:
    page = _templates(Path(template).suffix).get_template(template)
    return page.render(manifest=run.manifest, scores=scores, failures=first_non_passes(run))


def render_report(run: Run, suffix: str) -> str:
    return _render(f"report{suffix}", run, score(run))


def render_all(run: Run) -> dict[str, str]:
    """All that follows from a run's rows, by file name: scores, scorecard, `report.md` and `report.html`."""
    scores = score(run)
    pages = [SCORECARD, *(f"report{suffix}" for suffix in REPORT_SUFFIXES)]
    return {SCORES: as_json(scores)} | {name: _render(name, run, scores) for name in pages}
