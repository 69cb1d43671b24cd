"""A page's HTML, as turbo-surf parses and queries it."""

import bisect
import json
import re
from dataclasses import dataclass, field
from functools import cached_property
from html.parser import HTMLParser
from urllib.parse import urljoin

import turbo_surf

from parity_worker.unsupported import Unsupported

_START_TAG = re.compile(r'<[^>"]*(?:"[^"]*"[^>"]*)*>')
_QUOTED = re.compile(r""""[^"]*"|'[^']*'""")
_PLAYWRIGHTS_OWN = re.compile(
    r">>|^[\w:-]+\s*=|^$|:(?:has-text|text(?:-is|-matches)?|visible|nth-match|scope|near|above|below|left-of|right-of)\b"
)


def squeezed(text: str) -> str:
    return " ".join(text.split())


class _Reader(HTMLParser):
    """Reads back what turbo-surf serialised, since a match comes as markup."""

    def __init__(self, markup: str) -> None:
        super().__init__()
        self.tags: list[tuple[str, dict[str, str]]] = []
        self.texts: list[str] = []
        self.feed(markup)
        self.close()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.tags.append((tag, {name: value or "" for name, value in attrs}))

    def handle_data(self, data: str) -> None:
        self.texts.append(data)


def _last_node(markup: str) -> int:
    return int(json.loads(turbo_surf.query(f"<body><template>{markup}</template><p>", "body > p", "css"))[-1]["node"])


@dataclass(frozen=True)
class Element:
    node: int
    """turbo-surf numbers the nodes of well-formed markup in document order."""
    html: str = field(compare=False)
    text: str = field(compare=False)

    @cached_property
    def _start(self) -> str:
        found = _START_TAG.match(self.html)
        assert found
        return found[0]

    @cached_property
    def _parsed(self) -> tuple[str, dict[str, str]]:
        return _Reader(self._start).tags[0]

    @property
    def tag(self) -> str:
        return self._parsed[0]

    @property
    def attributes(self) -> dict[str, str]:
        return self._parsed[1]

    @property
    def kind(self) -> str:
        """An input's or a button's type, and any other element's tag."""
        default = {"input": "text", "button": "submit"}.get(self.tag)
        return self.attributes.get("type", default).lower() if default else self.tag

    @property
    def inner_html(self) -> str:
        return self.html[len(self._start) :].removesuffix(f"</{self.tag}>")

    @cached_property
    def text_content(self) -> str:
        return "".join(_Reader(self.html).texts)

    @cached_property
    def _end(self) -> float:
        # A template is the one place where any element but these two parses by itself.
        whole = self.tag in ("html", "body")
        return float("inf") if whole else self.node + _last_node(self.html) - _last_node("") + (self.tag == "head")

    def holds(self, other: Element) -> bool:
        return self.node < other.node < self._end

    def among(self, elements: list[Element]) -> list[Element]:
        """Its descendants, out of elements in document order."""
        start, end = (bisect.bisect(elements, node, key=lambda each: each.node) for node in (self.node, self._end - 1))
        return elements[start:end]


class Document:
    def __init__(self, html: str, url: str) -> None:
        self.url = url
        self.values: dict[int, list[str]] = {}
        """What was entered, by the control's place among the controls. It outlives a script's edit elsewhere."""
        self.replace(html)

    def replace(self, html: str) -> None:
        self.html = turbo_surf.html(html)
        self._found: dict[str, list[Element]] = {}

    def select(self, selector: str, inside: Element | None = None) -> list[Element]:
        if selector not in self._found:
            self._found[selector] = self._query(selector)
        return inside.among(self._found[selector]) if inside else self._found[selector]

    def around(self, element: Element, selector: str) -> Element | None:
        """The element, or its nearest ancestor, that matches."""
        before = (each for each in reversed(self.select(selector)) if each.node <= element.node)
        return next((each for each in before if each == element or each.holds(element)), None)

    def with_attribute(self, name: str, value: str) -> list[Element]:
        return [each for each in self.select(f"[{name}]") if each.attributes[name] == value]

    def resolve(self, reference: str) -> str:
        base = next((each.attributes["href"] for each in self.select("base[href]")), "")
        return urljoin(urljoin(self.url, base), reference.strip())

    def _query(self, selector: str) -> list[Element]:
        kind = "xpath" if selector.startswith(("xpath=", "//", "(//")) else "css"
        expression = selector.removeprefix(f"{kind}=")
        # turbo-surf answers a selector that it does not know with no match, which would pass for an observation.
        if kind == "css" and _PLAYWRIGHTS_OWN.search(_QUOTED.sub("", expression)):
            raise Unsupported(f"the selector {selector!r}")
        found = json.loads(turbo_surf.query(self.html, expression, kind))
        elements = (Element(each["node"], each["html"], each["text"]) for each in found if each["html"])
        return sorted(elements, key=lambda each: each.node)
