"""Reports, from runs and nothing else."""

import base64
import functools
import hashlib
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from harness.documents import as_json
from harness.reporting import commands, text
from harness.reporting.view import View
from harness.scoring.scores import score
from harness.store.runs import SCORECARD, SCORES, Run
lazy from harness.reporting import charts
lazy from harness.reporting.cost_view import CostView
lazy from harness.reporting.explorer import explorer_data

REPORT_SUFFIXES = (".md", ".html")
_TEMPLATES = Path(__file__).with_name("templates")


def _for_markdown(value: object) -> str:
    return value if isinstance(value, text.Verbatim) else text.markdown(value)


def _for_html(value: object) -> str:
    return value if isinstance(value, Markup) else text.visible(value)


@functools.cache
def templates(suffix: str) -> Environment:
    """Every value is escaped for its format."""
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=suffix == ".html",
        finalize=_for_html if suffix == ".html" else _for_markdown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    filters = (text.share, text.percent, text.counted, text.code, text.cell, text.clip)
    environment.filters |= {each.__name__: each for each in filters} | {"number": "{:,}".format}
    offered = (commands.explain_command, commands.remote_command, commands.reproduce_commands, commands.rerun_options)
    environment.globals |= {each.__name__: each for each in offered}
    if suffix == ".html":
        environment.globals |= _page_parts()
    return environment


def _page_parts() -> dict[str, object]:
    style, script = ((_TEMPLATES / name).read_text("utf-8") for name in ("report.css", "report.js"))
    return {
        "style": Markup(style),
        "script": Markup(script),
        "script_digest": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "charts": charts,
        "explorer_data": explorer_data,
        "tasks_link": lambda **filters: f"#tasks?{urlencode(filters)}",
    }


def _view(run: Run, earlier: Sequence[Run] = ()) -> View:
    if run.manifest.parameters.resource_profile != "engine":
        return View(run, score(run), earlier)
    return CostView(run, score(run))


def _render(template: str, view: View) -> str:
    page = templates(Path(template).suffix).get_template(view.templates + template)
    return page.render(view=view, manifest=view.manifest, scores=view.scores)


def render_report(run: Run, suffix: str, earlier: Sequence[Run] = ()) -> str:
    """With `earlier` runs, oldest first, the report also shows the trend up to this one."""
    return _render(f"report{suffix}", _view(run, earlier))


def render_all(run: Run) -> dict[str, str]:
    """All that follows from a run's rows, by file name: scores, scorecard, `report.md` and `report.html`."""
    view = _view(run)
    pages = [SCORECARD, *(f"report{suffix}" for suffix in REPORT_SUFFIXES)]
    return {SCORES: as_json(view.document)} | {name: _render(name, view) for name in pages}
