"""Finding, measuring and waiting for elements."""

import json
from typing import Any

from idioms import until
from session import Session, error_code

VISIBLE = "this.getClientRects().length > 0 && getComputedStyle(this).visibility !== 'hidden'"
DOCUMENT_REPLACED = -32000


def query(selector: str, root: str = "document") -> str:
    return f"{root}.querySelector({json.dumps(selector)})"


def query_xpath(xpath: str) -> str:
    first = "XPathResult.FIRST_ORDERED_NODE_TYPE"
    return f"document.evaluate({json.dumps(xpath)}, document, null, {first}, null).singleNodeValue"


async def content(s: Session) -> Any:
    return (await s.send("DOM.getOuterHTML", nodeId=await s.document()))["outerHTML"]


async def texts(s: Session, selector: str) -> Any:
    return await s.evaluate(f"Array.from(document.querySelectorAll({json.dumps(selector)}), (one) => one.textContent)")


async def count(s: Session, selector: str) -> int:
    return len((await s.send("DOM.querySelectorAll", nodeId=await s.document(), selector=selector))["nodeIds"])


async def attribute(s: Session, selector: str, name: str) -> Any:
    pairs = (await s.on(selector, "DOM.getAttributes"))["attributes"]
    return dict(zip(pairs[::2], pairs[1::2], strict=True)).get(name)


async def box(s: Session, selector: str) -> dict[str, float]:
    border = (await s.on(selector, "DOM.getBoxModel"))["model"]["border"]
    xs, ys = border[::2], border[1::2]
    return {"x": min(xs), "y": min(ys), "width": max(xs) - min(xs), "height": max(ys) - min(ys)}


async def wait_until(s: Session, expression: str) -> None:
    async def holds() -> Any:
        try:
            return await s.evaluate(f"!!({expression}\n)")
        except RuntimeError as error:
            if error_code(error) != DOCUMENT_REPLACED:
                raise

    await until(holds)


async def wait_visible(s: Session, selector: str) -> None:
    await wait_until(s, f"{query(selector)} && function () {{ return {VISIBLE} }}.call({query(selector)})")


async def screenshot(s: Session, area: dict[str, float] | None = None) -> Any:
    options = {"clip": {**area, "scale": 1}, "captureBeyondViewport": True} if area else {}
    return (await s.send("Page.captureScreenshot", format="png", **options))["data"]


async def screenshot_full(s: Session) -> Any:
    return await screenshot(s, (await s.send("Page.getLayoutMetrics"))["cssContentSize"])


async def screenshot_element(s: Session, selector: str) -> Any:
    area, view = await box(s, selector), (await s.send("Page.getLayoutMetrics"))["cssVisualViewport"]
    return await screenshot(s, {**area, "x": area["x"] + view["pageX"], "y": area["y"] + view["pageY"]})
