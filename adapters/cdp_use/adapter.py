"""cdp-use is a client for the protocol and no more, so each operation is the commands that its users would send."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from itertools import dropwhile
from typing import Any

from cdp_use import CDPClient

import dom
import inputs
import network
from idioms import POPUP_LOADED, then, until
from protocol import CONSOLE_EVENTS, HISTORY_EVENTS, listed, neighbour, outline
from session import Session, Tab, error_code

__all__ = ["ACTIONS", "QUESTIONS", "Session", "close", "connect", "error_code"]


async def connect(s: Session, ws: str, **_: object) -> dict[str, str]:
    s.cdp = CDPClient(ws)
    s.cdp.register.Runtime.executionContextCreated(s.note_world)
    await s.cdp.start()  # type: ignore[no-untyped-call]
    await new_context(s)
    return {"product": (await s.cdp.send.Browser.getVersion())["product"]}


async def close(s: Session) -> None:
    try:
        for context in s.contexts:
            await s.cdp.send.Target.disposeBrowserContext({"browserContextId": context})
    finally:
        await s.cdp.stop()  # type: ignore[no-untyped-call]


async def goto(s: Session, url: str, milestone: str = "load") -> Any:
    def reached() -> bool:
        # A script may move on to another document before this one has loaded.
        since = dropwhile(lambda event: event["loaderId"] != loader, seen["Page.lifecycleEvent"])
        return any(event["name"] == milestone and event["frameId"] == navigation["frameId"] for event in since)

    seen = s.record("Page.lifecycleEvent")
    navigation = await s.send("Page.navigate", url=url)
    if navigation.get("errorText") not in (None, "", "net::ERR_HTTP_RESPONSE_CODE_FAILURE"):
        raise RuntimeError(navigation["errorText"])
    if loader := navigation.get("loaderId"):  # a navigation within the document has none
        await seen.until(reached)
    return loader


async def goto_status(s: Session, url: str) -> Any:
    traffic, loader = s.traffic or await network.watch(s), await goto(s, url)
    found = await traffic.first(
        "Network.responseReceived", lambda e: (e["loaderId"], e["type"]) == (loader, "Document")
    )
    return found["response"]["status"]


async def loading(s: Session, action: Awaitable[object]) -> None:
    seen = s.record("Page.loadEventFired")
    await action
    await seen.first("Page.loadEventFired")


async def traverse(s: Session, step: int) -> None:
    entry, seen = neighbour(await s.send("Page.getNavigationHistory"), step), s.record(*HISTORY_EVENTS)
    await s.send("Page.navigateToHistoryEntry", entryId=entry)
    await seen.until(seen.traversed)


async def set_content(s: Session, html: str) -> None:
    frame = (await s.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]
    await s.send("Page.setDocumentContent", frameId=frame, html=html)


async def targets(s: Session, kind: str) -> set[str]:
    return {info["targetId"] for info in (await s.cdp.send.Target.getTargets())["targetInfos"] if info["type"] == kind}


async def attach(s: Session, target: str) -> str:
    return (await s.cdp.send.Target.attachToTarget({"targetId": target, "flatten": True}))["sessionId"]


async def enter_frame(s: Session, selector: str) -> None:
    frame = (await s.on(selector, "DOM.describeNode"))["node"]["frameId"]
    if frame in await targets(s, "iframe"):  # a frame in another process
        s.aim, s.frame = await attach(s, frame), None
    else:
        await s.send("Runtime.enable")
        s.frame = frame


def aim(s: Session, tab: Tab) -> None:
    s.tab, s.aim, s.frame = tab, tab.session, None


async def switch_tab(s: Session, index: int) -> None:
    aim(s, s.tabs[index])
    await s.cdp.send.Target.activateTarget({"targetId": s.tab.target})


async def adopt(s: Session, target: str, context: str) -> None:
    s.tabs.append(Tab(target, await attach(s, target), context))
    aim(s, s.tabs[-1])
    await s.send("Page.enable")
    await s.send("Page.setLifecycleEventsEnabled", enabled=True)


async def open_tab(s: Session, context: str) -> None:
    created = await s.cdp.send.Target.createTarget({"url": "about:blank", "browserContextId": context})
    await adopt(s, created["targetId"], context)


async def new_context(s: Session) -> None:
    s.contexts.append((await s.cdp.send.Target.createBrowserContext({}))["browserContextId"])
    await open_tab(s, s.contexts[-1])


async def click_popup(s: Session, selector: str) -> None:
    known = await targets(s, "page")
    await inputs.click(s, selector)
    await adopt(s, (await until(lambda: then(targets(s, "page"), lambda now: now - known))).pop(), s.tab.context)
    await dom.wait_until(s, POPUP_LOADED)


async def close_tab(s: Session) -> None:
    await s.cdp.send.Target.closeTarget({"targetId": s.tab.target})
    s.tabs.remove(s.tab)
    await switch_tab(s, 0)


async def click_dialog(s: Session, selector: str, accept: bool, text: str = "") -> Any:
    async def answer() -> Any:
        dialog = await seen.first("Page.javascriptDialogOpening")
        await s.cdp.send.Page.handleJavaScriptDialog({"accept": accept, "promptText": text}, s.tab.session)
        return dialog["message"]

    seen = s.record("Page.javascriptDialogOpening")
    return (await asyncio.gather(answer(), inputs.click(s, selector)))[0]


async def click_download(s: Session, selector: str, directory: str) -> None:
    seen = s.record("Browser.downloadProgress")
    await s.cdp.send.Browser.setDownloadBehavior(
        {"behavior": "allow", "browserContextId": s.tab.context, "downloadPath": directory, "eventsEnabled": True}
    )
    await inputs.click(s, selector)
    await seen.first("Browser.downloadProgress", lambda event: event["state"] != "inProgress")


async def watch_console(s: Session) -> None:
    s.logs = s.record(*CONSOLE_EVENTS)
    await s.send("Runtime.enable")


async def set_geolocation(s: Session, **position: float) -> None:
    await s.cdp.send.Browser.grantPermissions({"permissions": ["geolocation"], "browserContextId": s.tab.context})
    await s.send("Emulation.setGeolocationOverride", accuracy=1, **position)


ACTIONS: dict[str, Callable[..., object]] = {
    "goto": goto,
    "goto_idle": lambda s, url: goto(s, url, "networkIdle"),
    "reload": lambda s: loading(s, s.send("Page.reload")),
    "back": lambda s: traverse(s, -1),
    "forward": lambda s: traverse(s, 1),
    "set_content": set_content,
    "click": inputs.click,
    "click_navigate": lambda s, selector: loading(s, inputs.click(s, selector)),
    "click_text": inputs.click_text,
    "click_role": inputs.click_role,
    "click_at": lambda s, x, y: inputs.click_at(s, (x, y)),
    "double_click": lambda s, selector: inputs.click(s, selector, clicks=2),
    "right_click": lambda s, selector: inputs.click(s, selector, "right"),
    "hover": inputs.hover,
    "drag": inputs.drag,
    "wheel": lambda s, x, y, delta: inputs.mouse(s, "mouseWheel", (x, y), deltaX=0, deltaY=delta),
    "scroll_to": lambda s, selector: s.on(selector, "DOM.scrollIntoViewIfNeeded"),
    "focus": lambda s, selector: s.on(selector, "DOM.focus"),
    "type": inputs.type_text,
    "press": lambda s, key: inputs.press(s, *reversed(key.split("+"))),
    "fill": inputs.fill,
    "select": inputs.select,
    "set_checked": inputs.set_checked,
    "upload": lambda s, selector, paths: s.on(selector, "DOM.setFileInputFiles", files=paths),
    "wait_for": lambda s, selector: dom.wait_until(s, dom.query(selector)),
    "wait_visible": dom.wait_visible,
    "wait_gone": lambda s, selector: dom.wait_until(s, f"!{dom.query(selector)}"),
    "wait_until": dom.wait_until,
    "wait_url": lambda s, text: dom.wait_until(s, f"location.href.includes({json.dumps(text)})"),
    "enter_frame": enter_frame,
    "leave_frames": lambda s: aim(s, s.tab),
    "new_tab": lambda s, url: then(open_tab(s, s.tab.context), lambda _: goto(s, url)),
    "click_popup": click_popup,
    "switch_tab": switch_tab,
    "close_tab": close_tab,
    "new_context": new_context,
    "click_download": click_download,
    "set_cookie": lambda s, **cookie: s.send("Network.setCookie", path="/", **cookie),
    "clear_cookies": lambda s: s.send("Network.clearBrowserCookies"),
    "storage_set": lambda s, key, value: s.evaluate(f"localStorage.setItem(...{json.dumps([key, value])})"),
    "init_script": lambda s, script: s.send("Page.addScriptToEvaluateOnNewDocument", source=script),
    "mock": network.mock,
    "block": network.block,
    "rewrite": network.rewrite,
    "extra_headers": lambda s, headers: network.send(s, "setExtraHTTPHeaders", headers=headers),
    "authenticate": network.authenticate,
    "watch_network": network.watch,
    "watch_console": watch_console,
    "set_viewport": lambda s, width, height: s.send(
        "Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False
    ),
    "set_user_agent": lambda s, text: s.send("Emulation.setUserAgentOverride", userAgent=text),
    "set_timezone": lambda s, name: s.send("Emulation.setTimezoneOverride", timezoneId=name),
    "set_color_scheme": lambda s, scheme: s.send(
        "Emulation.setEmulatedMedia", features=listed({"prefers-color-scheme": scheme})
    ),
    "set_geolocation": set_geolocation,
    "set_offline": lambda s, offline: network.send(
        s, "emulateNetworkConditions", offline=offline, latency=0, downloadThroughput=-1, uploadThroughput=-1
    ),
}

QUESTIONS: dict[str, Callable[..., object]] = {
    "goto_status": goto_status,
    "url": lambda s: s.of_tab("location.href"),
    "title": lambda s: s.of_tab("document.title"),
    "content": dom.content,
    "text": lambda s, selector: s.read(selector, "this.textContent"),
    "texts": dom.texts,
    "count": dom.count,
    "attribute": dom.attribute,
    "value": lambda s, selector: s.read(selector, "this.value"),
    "visible": lambda s, selector: s.read(selector, dom.VISIBLE),
    "checked": lambda s, selector: s.read(selector, "this.checked"),
    "enabled": lambda s, selector: s.read(selector, "!this.matches(':disabled')"),
    "box": dom.box,
    "xpath_text": lambda s, xpath: s.evaluate(f"{dom.query_xpath(xpath)}.textContent"),
    "shadow_text": lambda s, host, selector: s.read(host, f"{dom.query(selector, 'this.shadowRoot')}.textContent"),
    "evaluate": Session.evaluate,
    "click_dialog": click_dialog,
    "cookies": network.cookies,
    "storage_get": lambda s, key: s.evaluate(f"localStorage.getItem({json.dumps(key)})"),
    "responses": lambda s: s.traffic.responses(),
    "response_body": network.response_body,
    "console": lambda s: s.logs.console(),
    "page_errors": lambda s: s.logs.page_errors(),
    "accessibility": lambda s: then(s.send("Accessibility.getFullAXTree"), outline),
    "screenshot": dom.screenshot,
    "screenshot_full": dom.screenshot_full,
    "screenshot_element": dom.screenshot_element,
    "pdf": lambda s: then(s.send("Page.printToPDF"), lambda printed: printed["data"]),
}
