"""Handing scripts to turbo-surf's V8."""

import itertools
import json
from collections.abc import Callable
from typing import Any

import turbo_surf

from parity_worker.turbo.api import Error
from parity_worker.turbo.document import Document
from parity_worker.turbo.forms import CONTROLS
from parity_worker.unsupported import Unsupported

_BOUNDARY = "\n/*__ts_script_boundary_9f3a__*/\n"
"""turbo-surf runs what stands between these as scripts of their own, so that one's error spares the next."""
_CLASSIC = ("", "text/javascript", "application/javascript")
_numbers = itertools.count()

_EVALUATE = """((source, argument, url, controls, entered) => {
  location.href = url;
  const fields = document.querySelectorAll(controls);
  for (const [place, values] of Object.entries(entered)) {
    const field = fields[place];
    if (field?.type === "checkbox" || field?.type === "radio") field.checked = values.length > 0;
    else if (field) field.value = values[0] ?? "";
  }
  const before = document.documentElement.outerHTML;
  let value = (0, eval)(/^\\s*(async\\s+)?function\\b/.test(source) ? `(${source})` : source);
  if (typeof value === "function") value = value(argument);
  const after = document.documentElement.outerHTML;
  const promised = typeof value?.then === "function";
  return JSON.stringify({ value, promised, html: after === before ? null : after }, (_, item) => item ?? null);
})"""
# `turbo_surf.evaluate` keeps one global object for the whole process.
_FORGET = """((known) => {
  for (const name of Object.keys(globalThis)) if (!known.has(name)) delete globalThis[name];
})(globalThis[Symbol.for("known")] ??= new Set(Object.keys(globalThis)));"""


def render(document: Document, fetch: Callable[[str], str]) -> None:
    """Runs the page's classic scripts, in order, and keeps the markup that they leave."""
    scripts = [each for each in document.select("script") if each.attributes.get("type", "").lower() in _CLASSIC]
    scripts.sort(key=lambda each: {"src", "defer"} <= each.attributes.keys())
    sources = [
        fetch(document.resolve(each.attributes["src"])) if "src" in each.attributes else each.inner_html
        for each in scripts
    ]
    if sources:
        document.replace(turbo_surf.render(document.html, _BOUNDARY.join(sources), document.url))


class Realm:
    """Evaluates over one document."""

    def __init__(self, document: Document) -> None:
        self._document = document
        # turbo-surf reuses the DOM, edits and all, when it is given the same markup again.
        self._mark = f"<!--{next(_numbers)}-->"
        self._prelude = _FORGET

    def evaluate(self, expression: str, argument: Any) -> Any:
        document, prelude, self._prelude = self._document, self._prelude, ""
        call = f"{_EVALUATE}(...{json.dumps([expression, argument, document.url, CONTROLS, document.values])})"
        try:
            answer = json.loads(turbo_surf.evaluate(document.html + self._mark, prelude + call))
        except turbo_surf.TurboSurfError as error:
            raise Error(f"Page.evaluate: {error}") from None
        if answer["promised"]:
            raise Unsupported("Page.evaluate of a promise")
        if answer["html"]:
            document.replace(document.html[: document.html.index("<html")] + answer["html"])
        return answer["value"]
