"""Which tasks can be judged on a remote engine. That never depends on a result."""

import json
import re
from collections.abc import Iterable

from harness.corpus.task import Source, Task, flatten
from harness.corpus.values import PLACEHOLDER
from harness.files import source_files

_DRIVERS = {
    "selenium": "Selenium needs WebDriver or a debugging port, and a remote endpoint is one CDP WebSocket",
    "pydoll": "pydoll opens a WebSocket for each page, and a remote endpoint is one CDP WebSocket",
}
_SECOND_CONNECTION = "it needs a second connection to the same browser"
_RECONNECTING = {"agent_browser": ["init_script"]}
"""The operations for which a driver connects again."""
_TUNNELS_HEADERS = {"content-encoding", "cache-control", "etag"}
_SECURE_ONLY = re.compile(
    r"isSecureContext|crypto\.subtle|randomUUID|service_?worker|\bcaches\b|clipboard|geolocation"
    r"|navigator\.(locks|storage)|cookieStore|userAgentData|IdleDetector|WebTransport|\bsecure\b|sec-(fetch|ch)-",
    re.IGNORECASE,
)


def not_comparable(tasks: Iterable[Task], *, cross_site: bool, secure: bool) -> dict[str, str]:
    """Task ids, each with the reason."""
    by_source: dict[str, str | None] = {}
    reasons = {}
    for task in tasks:
        if (key := f"{task.source.kind} {task.source.name}") not in by_source:
            by_source[key] = _reason(task.source, cross_site, secure)
        reconnects = not task.source.operations.isdisjoint(_RECONNECTING.get(task.driver, ()))
        reasons[task.id] = _DRIVERS.get(task.driver) or (_SECOND_CONNECTION if reconnects else by_source[key])
    return {task: reason for task, reason in reasons.items() if reason}


def _reason(source: Source, cross_site: bool, secure: bool) -> str | None:
    text = _text(source)
    names = {found[1] for found in PLACEHOLDER.finditer(text)}
    routes = source.routes
    rules = {
        "it needs a directory that the browser shares with the harness": "dir" in names or "files" in source.operations,
        _SECOND_CONNECTION: any(step.op == "reconnect" or "client" in step.args for step in flatten(source.steps)),
        "it changes the whole browser, which a service may use again": source.definition.browser_wide,
        "it depends on the browser's own connection to the server, which a tunnel replaces": (
            not names.isdisjoint({"dead", "port"}) or "securityState" in text or any(route.drop for route in routes)
        ),
        "it depends on how a response is compressed, streamed or cached, which a tunnel may change": any(
            route.compress or route.chunks or _TUNNELS_HEADERS & {*map(str.lower, route.headers)} for route in routes
        ),
        "it needs a second site, and the fixtures have no cross_url": (
            not cross_site and any(name.startswith("cross") for name in names)
        ),
        "it needs a secure context, and the fixtures' URL is not https": not secure and _SECURE_ONLY.search(text),
    }
    return next((reason for reason, applies in rules.items() if applies), None)


def _text(source: Source) -> str:
    """All that the task asks and serves."""
    definition = source.definition.model_dump(exclude={"about", "control"}, exclude_defaults=True)
    files = source_files(source.fixture.folder) if source.fixture else []
    return "\n".join([json.dumps(definition, default=str), *(path.read_text("utf-8", "replace") for path in files)])
