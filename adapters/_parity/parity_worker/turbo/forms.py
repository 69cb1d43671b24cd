"""The state of a document's controls, and what a form sends."""

import re
from collections.abc import Iterator

from parity_worker.turbo.api import Error
from parity_worker.turbo.document import Document, Element, squeezed
from parity_worker.unsupported import Unsupported

CONTROLS = "input, select, textarea, button"
TICKED = ("checkbox", "radio")
BUTTONS = ("submit", "button", "reset", "image")


def option_value(option: Element) -> str:
    return option.attributes.get("value", squeezed(option.text_content))


def values_of(document: Document, control: Element) -> list[str]:
    """A box that is not ticked has no value, and a list may have several."""
    controls, attributes = document.select(CONTROLS), control.attributes
    if control not in controls:
        raise Error("Node is not an <input>, <textarea> or <select> element")
    if (place := controls.index(control)) in document.values:
        return document.values[place]
    if control.kind in TICKED:
        return [attributes.get("value", "on")] * ("checked" in attributes)
    if control.tag == "select":
        options = document.select("option", control)
        chosen = [option for option in options if "selected" in option.attributes]
        usable = [option for option in options if "disabled" not in option.attributes]
        return list(map(option_value, chosen if "multiple" in attributes else chosen[-1:] or usable[:1]))
    return [control.text_content if control.tag == "textarea" else attributes.get("value", "")]


def enter(document: Document, control: Element, values: list[str]) -> None:
    document.values[document.select(CONTROLS).index(control)] = values


def tick(document: Document, control: Element, ticked: bool) -> None:
    if control.kind not in TICKED:
        raise Error("Not a checkbox or radio button")
    if control.kind == "radio" and ticked and (name := control.attributes.get("name")):
        for other in document.with_attribute("name", name):
            if other.kind == "radio" and form_of(document, other) == form_of(document, control):
                enter(document, other, [])
    enter(document, control, [control.attributes.get("value", "on")] * ticked)


def is_disabled(document: Document, control: Element) -> bool:
    return "disabled" in control.attributes or bool(document.around(control, "fieldset[disabled]"))


def form_of(document: Document, control: Element) -> Element | None:
    if "form" in control.attributes:
        return next(iter(document.with_attribute("id", control.attributes["form"])), None)
    return document.around(control, "form")


def controls_of(document: Document, form: Element) -> list[Element]:
    return [control for control in document.select(CONTROLS) if form_of(document, control) == form]


def control_of(document: Document, label: Element) -> Element | None:
    named = label.attributes.get("for")
    return next(iter(document.with_attribute("id", named) if named else document.select(CONTROLS, label)), None)


def entries(document: Document, form: Element, submitter: Element | None) -> Iterator[tuple[str, str]]:
    for control in controls_of(document, form):
        name = control.attributes.get("name")
        if name and not is_disabled(document, control) and (control.kind not in BUTTONS or control == submitter):
            if control.kind in ("file", "image"):
                raise Unsupported(f"a form with an input of type {control.kind}")
            yield from ((name, re.sub(r"\r\n?|\n", "\r\n", value)) for value in values_of(document, control))
