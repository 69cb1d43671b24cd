"""Playwright's Locator, over a tab's current document."""

from collections.abc import Callable, Sequence

from parity_worker.turbo import finding, forms
from parity_worker.turbo.api import Error, Partial, TimeoutError
from parity_worker.turbo.document import Document, Element, squeezed
from parity_worker.turbo.finding import Text, reads
from parity_worker.turbo.tab import Tab
from parity_worker.unsupported import Unsupported

Find = Callable[[Document], list[Element]]


class Scope(Partial):
    """What a page and a locator share."""

    _tab: Tab

    def _within(self, find: Find, description: str) -> Locator:
        return Locator(self._tab, find, description)

    def locator(self, selector: str, *, has_text: Text | None = None) -> Locator:
        if selector.startswith("text=") and ">>" not in selector and selector[5:6] != "/":
            quoted = selector[5:6] in ("'", '"')
            return self.get_by_text(selector[6:-1] if quoted else selector[5:], exact=quoted).filter(has_text=has_text)
        return self._within(lambda document: self._select(document, selector), selector).filter(has_text=has_text)

    def _select(self, document: Document, selector: str) -> list[Element]:
        return document.select(selector)

    def get_by_text(self, text: Text, *, exact: bool | None = None) -> Locator:
        return self._within(lambda document: finding.by_text(document, text, exact), f"text {text!r}")

    def get_by_label(self, text: Text, *, exact: bool | None = None) -> Locator:
        return self._within(lambda document: finding.by_label(document, text, exact), f"label {text!r}")

    def get_by_role(self, role: str, *, name: Text | None = None, exact: bool | None = None) -> Locator:
        return self._within(lambda document: finding.by_role(document, role, name, exact), f"{role} {name!r}")

    def get_by_placeholder(self, text: Text, *, exact: bool | None = None) -> Locator:
        return self.locator("[placeholder]")._keep(lambda each: reads(each.attributes["placeholder"], text, exact))

    def get_by_test_id(self, test_id: Text) -> Locator:
        return self.locator("[data-testid]")._keep(lambda each: reads(each.attributes["data-testid"], test_id, True))


class Locator(Scope):
    def __init__(self, tab: Tab, find: Find, description: str) -> None:
        self._tab, self._find, self._description = tab, find, description

    def _within(self, find: Find, description: str) -> Locator:
        def inside(document: Document) -> list[Element]:
            found = find(document)
            return list(dict.fromkeys(each for parent in self._find(document) for each in parent.among(found)))

        return Locator(self._tab, inside, f"{self._description} >> {description}")

    def _select(self, document: Document, selector: str) -> list[Element]:
        if selector.startswith(("xpath=", "//", "(//", "..", ">")):
            raise Unsupported(f"Locator.locator({selector!r})")
        return document.select(selector)

    def _keep(self, wanted: Callable[[Element], bool]) -> Locator:
        return Locator(self._tab, lambda document: list(filter(wanted, self._find(document))), self._description)

    def _all(self) -> list[Element]:
        return self._find(self._tab.document)

    def _one(self) -> Element:
        if not (found := self._all()):
            raise TimeoutError(f"No element matches {self._description}")
        if len(found) > 1:
            raise Error(f"strict mode violation: {self._description} resolved to {len(found)} elements")
        return found[0]

    def _enabled(self) -> Element:
        if forms.is_disabled(self._tab.document, element := self._one()):
            raise TimeoutError(f"{self._description} is not enabled")
        return element

    def filter(self, *, has_text: Text | None = None) -> Locator:
        return self if has_text is None else self._keep(lambda each: reads(each.text, has_text))

    def nth(self, index: int) -> Locator:
        return Locator(self._tab, lambda document: self._find(document)[index : index + 1 or None], self._description)

    @property
    def first(self) -> Locator:
        return self.nth(0)

    @property
    def last(self) -> Locator:
        return self.nth(-1)

    def count(self) -> int:
        return len(self._all())

    def all(self) -> list[Locator]:
        return list(map(self.nth, range(self.count())))

    def text_content(self) -> str:
        return self._one().text_content

    def inner_text(self) -> str:
        return self._one().text

    def inner_html(self) -> str:
        return self._one().inner_html

    def all_text_contents(self) -> list[str]:
        return [each.text_content for each in self._all()]

    def all_inner_texts(self) -> list[str]:
        return [each.text for each in self._all()]

    def get_attribute(self, name: str) -> str | None:
        return self._one().attributes.get(name.lower())

    def input_value(self) -> str:
        if (control := self._one()).kind in forms.TICKED:
            return control.attributes.get("value", "on")
        return next(iter(forms.values_of(self._tab.document, control)), "")

    def is_checked(self) -> bool:
        if (control := self._one()).kind not in forms.TICKED:
            raise Error("Not a checkbox or radio button")
        return bool(forms.values_of(self._tab.document, control))

    def wait_for(self, *, state: str | None = None) -> None:
        if state not in (None, "attached", "visible"):
            raise Unsupported(f"Locator.wait_for(state={state!r})")
        self._one()

    def scroll_into_view_if_needed(self) -> None:
        """With no viewport, an element that exists is in view."""
        self._one()

    def click(self) -> None:
        self._tab.click(self._enabled())

    def fill(self, value: str) -> None:
        control = self._enabled()
        if control.tag not in ("input", "textarea"):
            raise Unsupported(f"Locator.fill on a <{control.tag}>")
        forms.enter(self._tab.document, control, [value])

    def check(self) -> None:
        forms.tick(self._tab.document, self._enabled(), True)

    def uncheck(self) -> None:
        forms.tick(self._tab.document, self._enabled(), False)

    def select_option(self, value: str | Sequence[str] = (), *, label: str | Sequence[str] = ()) -> list[str]:
        document, control = self._tab.document, self._enabled()
        values, labels = ([given] if isinstance(given, str) else list(given) for given in (value, label))
        chosen = [
            forms.option_value(option)
            for option in document.select("option", control)
            if forms.option_value(option) in values or squeezed(option.text_content) in values + labels
        ]
        if len(chosen) < len(values + labels):
            raise TimeoutError(f"{self._description} has no option {values + labels}")
        forms.enter(document, control, chosen := chosen if "multiple" in control.attributes else chosen[:1])
        return chosen

    def press(self, key: str) -> None:
        document, control = self._tab.document, self._enabled()
        form = forms.form_of(document, control)
        if key != "Enter" or control.tag != "input" or not form:
            raise Unsupported(f"Locator.press({key!r}) on a <{control.tag}>")
        buttons = (each for each in forms.controls_of(document, form) if each.kind == "submit")
        self._tab.submit(form, next(buttons, None))
