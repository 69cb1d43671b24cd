"""The operations on elements that take more than one call."""

# mypy: allow-untyped-calls

from base64 import b64encode
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from pydoll.browser.tab import Tab
from pydoll.commands import AccessibilityCommands, DomCommands, InputCommands
from pydoll.constants import Key
from pydoll.elements.web_element import WebElement
from pydoll.protocol.input.types import KeyEventType, KeyModifier, MouseButton

from idioms import PATIENCE_SECONDS, then, until
from protocol import first_exposed, middle
from session import Session

MODIFIERS = {"": None, "Shift": KeyModifier.SHIFT, "Control": KeyModifier.CTRL}
ENTER: dict[str, Any] = {"key": "Enter", "code": "Enter", "windows_virtual_key_code": 13}


async def texts(s: Session, selector: str) -> list[str]:
    return [await element.text() for element in await s.every(selector)]


async def box(s: Session, selector: str) -> dict[str, int]:
    bounds = await s.on(selector, WebElement.get_bounds_using_js)
    return {key: bounds[key] for key in ("x", "y", "width", "height")}


async def shadow_text(s: Session, host: str, selector: str) -> str:
    root = await (await s.first(host)).get_shadow_root()
    return await (await root.query(selector)).text()


async def click(s: Session, selector: str) -> None:
    await s.on(selector, WebElement.click)


async def click_role(s: Session, role: str, name: str) -> None:
    root = (await s.send(DomCommands.get_document(depth=0)))["root"]["nodeId"]
    node = first_exposed(await s.send(AccessibilityCommands.query_ax_tree(root, accessible_name=name, role=role)))
    handle = (await s.send(DomCommands.resolve_node(backend_node_id=node)))["object"]["objectId"]
    await (await s.tab.query_script("function (node) { return node }", [{"objectId": handle}]))[0].click()


async def centre(s: Session, selector: str) -> tuple[float, float]:
    return middle(await s.on(selector, WebElement.bounds))


async def right_click(s: Session, selector: str) -> None:
    await s.on(selector, WebElement.scroll_into_view)
    await s.tab.mouse.click(*await centre(s, selector), button=MouseButton.RIGHT)


async def drag(s: Session, selector: str, target: str) -> None:
    await s.tab.mouse.drag(*await centre(s, selector), *await centre(s, target))


async def press(s: Session, key: str) -> None:
    modifier, _, name = key.rpartition("+")
    if len(key) == 1:
        await s.tab.keyboard.type_text(key)
    elif key == "Enter":  # pydoll's own carries no text, so it would submit no form
        await s.send(InputCommands.dispatch_key_event(KeyEventType.KEY_DOWN, text="\r", **ENTER))
        await s.tab.keyboard.up(Key.ENTER)
    else:
        await s.tab.keyboard.press(Key[name.upper()], MODIFIERS[modifier])


async def fill(s: Session, selector: str, text: str) -> None:
    element = await s.first(selector)
    await element.clear()
    # `insert_text` only assigns the value, which a controlled input ignores.
    await element.focus()
    await s.tab.keyboard.type_text(text.replace("\n", "\r"))


async def select(s: Session, selector: str, value: str) -> None:
    options = await (await s.first(selector)).query("option", find_all=True)
    await {option.value: option for option in options}[value].click()


async def set_checked(s: Session, selector: str, checked: bool) -> None:
    if await s.read(selector, "checked") != checked:
        await click(s, selector)


async def wait_visible(s: Session, selector: str) -> None:
    await until(lambda: then(s.scope.query(selector, timeout=PATIENCE_SECONDS), WebElement.is_visible))


async def screenshot(subject: Tab | WebElement, **options: Any) -> str:
    # pydoll takes the format from the file's name. Without a file it is JPEG.
    with NamedTemporaryFile(suffix=".png") as file:
        await subject.take_screenshot(file.name, **options)
        return b64encode(Path(file.name).read_bytes()).decode()
