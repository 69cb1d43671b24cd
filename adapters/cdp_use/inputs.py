"""Mouse, keyboard and form controls."""

import json
from typing import Any

from dom import query_xpath
from idioms import showing
from protocol import first_exposed, middle
from session import Session

BUTTONS = {"none": 0, "left": 1, "right": 2}
MODIFIERS = {"": 0, "Control": 2, "Shift": 8}
KEY_CODES = {"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27, "End": 35, "Home": 36, "Delete": 46}
KEY_CODES |= {"ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}

Point = tuple[float, float]


async def reach(s: Session, node: dict[str, Any]) -> Point:
    await s.send("DOM.scrollIntoViewIfNeeded", **node)
    return middle((await s.send("DOM.getContentQuads", **node))["quads"][0])


async def mouse(s: Session, kind: str, point: Point, button: str = "none", **params: float) -> None:
    held = 0 if kind == "mouseReleased" else BUTTONS[button]
    await s.send("Input.dispatchMouseEvent", type=kind, x=point[0], y=point[1], button=button, buttons=held, **params)


async def click_at(s: Session, point: Point, button: str = "left", clicks: int = 1) -> None:
    await mouse(s, "mouseMoved", point)
    for number in range(1, clicks + 1):
        await mouse(s, "mousePressed", point, button, clickCount=number)
        await mouse(s, "mouseReleased", point, button, clickCount=number)


async def click(s: Session, selector: str, button: str = "left", clicks: int = 1) -> None:
    await click_at(s, await reach(s, await s.first(selector)), button, clicks)


async def click_text(s: Session, text: str) -> None:
    element = await s.remote(query_xpath(showing(text)))
    await click_at(s, await reach(s, {"objectId": element["objectId"]}))


async def click_role(s: Session, role: str, name: str) -> None:
    found = await s.send("Accessibility.queryAXTree", nodeId=await s.document(), role=role, accessibleName=name)
    await click_at(s, await reach(s, {"backendNodeId": first_exposed(found)}))


async def hover(s: Session, selector: str, button: str = "none") -> Point:
    point = await reach(s, await s.first(selector))
    await mouse(s, "mouseMoved", point, button)
    return point


async def drag(s: Session, selector: str, target: str) -> None:
    await mouse(s, "mousePressed", await hover(s, selector), "left", clickCount=1)
    await mouse(s, "mouseReleased", await hover(s, target, "left"), "left", clickCount=1)


async def press(s: Session, key: str, modifier: str = "") -> None:
    key = key.upper() if modifier == "Shift" and len(key) == 1 else key
    text = "" if modifier == "Control" else "\r" if key == "Enter" else key if len(key) == 1 else ""
    code = key if key in KEY_CODES else f"Key{key.upper()}" if key.isalpha() else f"Digit{key}" if key.isdigit() else ""
    number = KEY_CODES.get(key) or (ord(key.upper()) if key.isalnum() or key == " " else 0)
    event = {"key": key, "code": code, "windowsVirtualKeyCode": number, "modifiers": MODIFIERS[modifier]}
    await s.send("Input.dispatchKeyEvent", type="keyDown" if text else "rawKeyDown", text=text, **event)
    await s.send("Input.dispatchKeyEvent", type="keyUp", **event)


async def type_text(s: Session, selector: str, text: str) -> None:
    await s.on(selector, "DOM.focus")
    for character in text:
        await press(s, character)


async def fill(s: Session, selector: str, text: str) -> None:
    await s.on(selector, "DOM.focus")
    await s.read(selector, "this.select()")
    await (s.send("Input.insertText", text=text) if text else press(s, "Delete"))


async def select(s: Session, selector: str, value: str) -> None:
    notify = "['input', 'change'].forEach((type) => this.dispatchEvent(new Event(type, { bubbles: true })))"
    await s.read(selector, f"this.value = {json.dumps(value)}, {notify}")


async def set_checked(s: Session, selector: str, checked: bool) -> None:
    if await s.read(selector, "this.checked") != checked:
        await click(s, selector)
