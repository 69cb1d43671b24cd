"""Playwright's `get_by_…` queries, from the markup alone."""

import re
from collections.abc import Iterator

from parity_worker.turbo import forms
from parity_worker.turbo.document import Document, Element, squeezed
from parity_worker.unsupported import Unsupported

Text = str | re.Pattern[str]

_IMPLICIT_ROLES = {
    "button": "button, input[type=submit], input[type=button], input[type=reset]",
    "checkbox": "input[type=checkbox]",
    "combobox": "select:not([multiple])",
    "heading": "h1, h2, h3, h4, h5, h6",
    "link": "a[href]",
    "listitem": "li",
    "radio": "input[type=radio]",
    "row": "tr",
    "textbox": "textarea, input:not([type]), input[type=text], input[type=email], input[type=tel], input[type=url]",
}


def reads(text: str, wanted: Text, exact: bool | None = False) -> bool:
    if not isinstance(wanted, str):
        return bool(wanted.search(squeezed(text)))
    return squeezed(text) == squeezed(wanted) if exact else squeezed(wanted).lower() in squeezed(text).lower()


def by_text(document: Document, text: Text, exact: bool | None) -> list[Element]:
    """The innermost elements that show the text."""
    shown = document.select("body *:not(script):not(style)")
    found = [each for each in shown if reads(each.text, text, exact)]
    return [each for each, after in zip(found, [*found[1:], None], strict=False) if not (after and each.holds(after))]


def by_label(document: Document, text: Text, exact: bool | None) -> list[Element]:
    labelled = document.select(f"{forms.CONTROLS}, [aria-label], [aria-labelledby]")
    return [each for each in labelled if any(reads(label, text, exact) for label in _labels(document, each))]


def by_role(document: Document, role: str, name: Text | None, exact: bool | None) -> list[Element]:
    if role not in _IMPLICIT_ROLES:
        raise Unsupported(f"get_by_role({role!r})")
    return [
        each
        for each in document.select(f"{_IMPLICIT_ROLES[role]}, [role={role}]")
        if each.attributes.get("role", role) == role
        and (name is None or reads(_name(document, each), name, exact))
        and not document.around(each, "[hidden], [aria-hidden=true]")
    ]


def _labels(document: Document, element: Element) -> Iterator[str]:
    if ids := element.attributes.get("aria-labelledby", "").split():
        yield " ".join(each.text for name in ids for each in document.with_attribute("id", name))
    if "aria-label" in element.attributes:
        yield element.attributes["aria-label"]
    yield from (label.text for label in document.select("label") if forms.control_of(document, label) == element)


def _name(document: Document, element: Element) -> str:
    attributes = element.attributes
    is_field = element.tag in ("input", "select", "textarea")
    own = attributes.get("value" if element.kind in forms.BUTTONS else "placeholder") if is_field else element.text
    return next(_labels(document, element), None) or own or attributes.get("title", "")
