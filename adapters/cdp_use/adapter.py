"""cdp-use is a client for the protocol and no more, so each operation is the commands that its users would send."""

import asyncio
import json
from base64 import b64decode, b64encode
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Protocol

from cdp_use import CDPClient

POLL_SECONDS = 0.01
VISIBLE = "this.getClientRects().length > 0 && getComputedStyle(this).visibility !== 'hidden'"
MODIFIERS = {"": 0, "Control": 2, "Shift": 8}
KEY_CODES = {"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27, "End": 35, "Home": 36, "Delete": 46}
KEY_CODES |= {"ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
BUTTONS = {"none": 0, "left": 1, "right": 2}


@dataclass(frozen=True)
class Tab:
    target: str
    session: str
    context: str


class Session(Protocol):
    cdp: CDPClient
    contexts: list[str]
    tabs: list[Tab]
    tab: Tab
    aim: str
    """The CDP session of the current frame."""
    frame: int | None
    """The backend node of the current frame's document, unless that is the session's top document."""
    routes: dict[str, Callable[[Any], Awaitable[object]]]
    authenticates: bool
    answers: set[asyncio.Future[object]]
    responses: list[Any]
    finished: list[Any]
    messages: list[Any]
    errors: list[Any]


def error_code(error: Exception) -> Any:
    return error.args[0].get("code") if error.args and isinstance(error.args[0], dict) else None


async def connect(s: Session, ws: str, **_: str | None) -> dict[str, str]:
    s.cdp, s.contexts, s.tabs, s.routes, s.answers, s.authenticates = CDPClient(ws), [], [], {}, set(), False
    await s.cdp.start()  # type: ignore[no-untyped-call]
    await new_context(s)
    return {"product": (await s.cdp.send.Browser.getVersion())["product"]}


async def close(s: Session) -> None:
    try:
        for context in s.contexts:
            await s.cdp.send.Target.disposeBrowserContext({"browserContextId": context})
    finally:
        await s.cdp.stop()  # type: ignore[no-untyped-call]


async def send(s: Session, method: str, **params: Any) -> Any:
    return await attrgetter(method)(s.cdp.send)(params, session_id=s.aim)


async def act(s: Session, method: str, **params: Any) -> None:
    await send(s, method, **params)


async def then(answer: Awaitable[Any], use: Callable[[Any], Any]) -> Any:
    result = use(await answer)
    return await result if isinstance(result, Awaitable) else result


def record(s: Session, event: str) -> list[Any]:
    """The client keeps one handler for each event, so this ends an earlier recording of it."""
    seen: list[Any] = []
    attrgetter(event)(s.cdp.register)(lambda params, source: seen.append(params) if source in (s.aim, None) else None)
    return seen


def answer(s: Session, event: str, handle: Callable[[Any], Awaitable[object]]) -> None:
    """The client reads nothing while a handler runs, so one that sends a command needs a task of its own."""
    attrgetter(event)(s.cdp.register)(lambda params, _: s.answers.add(asyncio.ensure_future(handle(params))))


async def until(condition: Callable[[], Any]) -> Any:
    while not (value := await found if isinstance(found := condition(), Awaitable) else found):
        await asyncio.sleep(POLL_SECONDS)
    return value


def returned(response: Any) -> Any:
    if details := response.get("exceptionDetails"):
        raise RuntimeError(details.get("exception", {}).get("description", details["text"]))
    return response["result"]


async def remote(s: Session, expression: str, **options: bool) -> Any:
    if s.frame is None:
        return returned(await send(s, "Runtime.evaluate", expression=expression, **options))
    return await call(s, {"backendNodeId": s.frame}, expression, **options)


async def call(s: Session, node: dict[str, int], expression: str, **options: bool) -> Any:
    handle = (await send(s, "DOM.resolveNode", **node))["object"]["objectId"]
    function = f"function () {{ return ({expression}\n) }}"
    return returned(await send(s, "Runtime.callFunctionOn", objectId=handle, functionDeclaration=function, **options))


async def evaluate(s: Session, expression: str) -> Any:
    return (await remote(s, expression, returnByValue=True, awaitPromise=True)).get("value")


async def of_page(s: Session, expression: str) -> Any:
    return returned(await s.cdp.send.Runtime.evaluate({"expression": expression}, s.tab.session))["value"]


async def read(s: Session, selector: str, expression: str) -> Any:
    return (await call(s, await first(s, selector), expression, returnByValue=True)).get("value")


async def document(s: Session) -> Any:
    top = (await send(s, "DOM.getDocument", depth=0))["root"]["nodeId"]
    if s.frame is None:
        return top
    return (await send(s, "DOM.pushNodesByBackendIdsToFrontend", backendNodeIds=[s.frame]))["nodeIds"][0]


async def first(s: Session, selector: str) -> Any:
    return await send(s, "DOM.querySelector", nodeId=await document(s), selector=selector)


async def on(s: Session, selector: str, method: str, **params: Any) -> Any:
    return await send(s, method, **await first(s, selector), **params)


def query(selector: str) -> str:
    return f"document.querySelector({json.dumps(selector)})"


def query_xpath(xpath: str) -> str:
    return f"document.evaluate({json.dumps(xpath)}, document, null, 9, null).singleNodeValue"


async def wait_until(s: Session, expression: str) -> None:
    async def holds() -> Any:
        try:
            return await evaluate(s, f"!!({expression}\n)")
        except RuntimeError as error:
            if error_code(error) != -32000:  # a navigation took the context away
                raise

    await until(holds)


async def goto(s: Session, url: str, milestone: str = "load") -> None:
    reached = record(s, "Page.lifecycleEvent")
    navigation = await send(s, "Page.navigate", url=url)
    if navigation.get("errorText") not in (None, "", "net::ERR_HTTP_RESPONSE_CODE_FAILURE"):
        raise RuntimeError(navigation["errorText"])
    if loader := navigation.get("loaderId"):  # a navigation within the document has none
        await until(lambda: any(event["name"] == milestone and event["loaderId"] == loader for event in reached))


async def goto_status(s: Session, url: str) -> Any:
    await watch_network(s)
    await goto(s, url)
    return (await until(lambda: [e["response"] for e in s.responses if e["type"] == "Document"]))[0]["status"]


async def loading(s: Session, action: Awaitable[object]) -> None:
    loads = record(s, "Page.loadEventFired")
    await action
    await until(lambda: loads)


async def traverse(s: Session, step: int) -> None:
    history = await send(s, "Page.getNavigationHistory")
    loads, within = record(s, "Page.loadEventFired"), record(s, "Page.navigatedWithinDocument")
    commits = record(s, "Page.frameNavigated")
    await send(s, "Page.navigateToHistoryEntry", entryId=history["entries"][history["currentIndex"] + step]["id"])
    await until(lambda: loads or within or any(event.get("type") == "BackForwardCacheRestore" for event in commits))


async def set_content(s: Session, html: str) -> None:
    frame = (await send(s, "Page.getFrameTree"))["frameTree"]["frame"]["id"]
    await send(s, "Page.setDocumentContent", frameId=frame, html=html)


async def content(s: Session) -> Any:
    return (await send(s, "DOM.getOuterHTML", nodeId=await document(s)))["outerHTML"]


async def count(s: Session, selector: str) -> int:
    return len((await send(s, "DOM.querySelectorAll", nodeId=await document(s), selector=selector))["nodeIds"])


async def attribute(s: Session, selector: str, name: str) -> Any:
    pairs = (await on(s, selector, "DOM.getAttributes"))["attributes"]
    return dict(zip(pairs[::2], pairs[1::2], strict=True)).get(name)


async def box(s: Session, selector: str) -> dict[str, float]:
    left, top, _, _, right, bottom, _, _ = (await on(s, selector, "DOM.getBoxModel"))["model"]["border"]
    return {"x": left, "y": top, "width": right - left, "height": bottom - top}


async def centre(s: Session, node: dict[str, Any]) -> dict[str, float]:
    await send(s, "DOM.scrollIntoViewIfNeeded", **node)
    quad = (await send(s, "DOM.getContentQuads", **node))["quads"][0]
    return {"x": sum(quad[::2]) / 4, "y": sum(quad[1::2]) / 4}


async def mouse(s: Session, kind: str, point: dict[str, float], button: str = "none", **params: float) -> None:
    buttons = 0 if kind == "mouseReleased" else BUTTONS[button]
    await send(s, "Input.dispatchMouseEvent", type=kind, button=button, buttons=buttons, **point, **params)


async def click_at(s: Session, point: dict[str, float], button: str = "left", clicks: int = 1) -> None:
    await mouse(s, "mouseMoved", point)
    for number in range(1, clicks + 1):
        await mouse(s, "mousePressed", point, button, clickCount=number)
        await mouse(s, "mouseReleased", point, button, clickCount=number)


async def click(s: Session, selector: str, button: str = "left", clicks: int = 1) -> None:
    await click_at(s, await centre(s, await first(s, selector)), button, clicks)


async def click_text(s: Session, text: str) -> None:
    shows = f"normalize-space() = '{text}'" if "'" not in text else f'normalize-space() = "{text}"'
    element = await remote(s, query_xpath(f"//body//*[{shows} and not(*[{shows}])]"))
    await click_at(s, await centre(s, {"objectId": element["objectId"]}))


async def click_role(s: Session, role: str, name: str) -> None:
    found = await send(s, "Accessibility.queryAXTree", nodeId=await document(s), role=role, accessibleName=name)
    nodes = [node["backendDOMNodeId"] for node in found["nodes"] if not node["ignored"]]
    await click_at(s, await centre(s, {"backendNodeId": nodes[0]}))


async def hover(s: Session, selector: str) -> None:
    await mouse(s, "mouseMoved", await centre(s, await first(s, selector)))


async def drag(s: Session, selector: str, target: str) -> None:
    await mouse(s, "mouseMoved", start := await centre(s, await first(s, selector)))
    await mouse(s, "mousePressed", start, "left", clickCount=1)
    await mouse(s, "mouseMoved", end := await centre(s, await first(s, target)), "left")
    await mouse(s, "mouseReleased", end, "left", clickCount=1)


async def stroke(s: Session, key: str, modifier: str = "") -> None:
    key = key.upper() if modifier == "Shift" and len(key) == 1 else key
    text = "" if modifier == "Control" else "\r" if key == "Enter" else key if len(key) == 1 else ""
    code = key if key in KEY_CODES else f"Key{key.upper()}" if key.isalpha() else f"Digit{key}" if key.isdigit() else ""
    number = KEY_CODES.get(key) or (ord(key.upper()) if key.isalnum() or key == " " else 0)
    event = {"key": key, "code": code, "windowsVirtualKeyCode": number, "modifiers": MODIFIERS[modifier]}
    await send(s, "Input.dispatchKeyEvent", type="keyDown" if text else "rawKeyDown", text=text, **event)
    await send(s, "Input.dispatchKeyEvent", type="keyUp", **event)


async def type_text(s: Session, selector: str, text: str) -> None:
    await on(s, selector, "DOM.focus")
    for character in text:
        await stroke(s, character)


async def fill(s: Session, selector: str, text: str) -> None:
    await on(s, selector, "DOM.focus")
    await read(s, selector, "this.select()")
    await (send(s, "Input.insertText", text=text) if text else stroke(s, "Delete"))


async def select(s: Session, selector: str, value: str) -> None:
    notify = "['input', 'change'].forEach((type) => this.dispatchEvent(new Event(type, { bubbles: true })))"
    await read(s, selector, f"this.value = {json.dumps(value)}, {notify}")


async def set_checked(s: Session, selector: str, checked: bool) -> None:
    if await read(s, selector, "this.checked") != checked:
        await click(s, selector)


async def attach(s: Session, target: str) -> str:
    return (await s.cdp.send.Target.attachToTarget({"targetId": target, "flatten": True}))["sessionId"]


async def enter_frame(s: Session, selector: str) -> None:
    node = (await on(s, selector, "DOM.describeNode"))["node"]
    if "contentDocument" in node:
        s.frame = node["contentDocument"]["backendNodeId"]
    else:  # a frame in another process is a target
        s.aim, s.frame = await attach(s, node["frameId"]), None


async def leave_frames(s: Session) -> None:
    s.aim, s.frame = s.tab.session, None


async def switch_tab(s: Session, index: int) -> None:
    s.tab = s.tabs[index]
    await leave_frames(s)
    await s.cdp.send.Target.activateTarget({"targetId": s.tab.target})


async def adopt(s: Session, target: str, context: str) -> None:
    s.tab = Tab(target, await attach(s, target), context)
    s.tabs.append(s.tab)
    await leave_frames(s)
    await s.cdp.send.Page.enable(session_id=s.aim)
    await send(s, "Page.setLifecycleEventsEnabled", enabled=True)


async def open_tab(s: Session, context: str) -> None:
    created = await s.cdp.send.Target.createTarget({"url": "about:blank", "browserContextId": context})
    await adopt(s, created["targetId"], context)


async def new_context(s: Session) -> None:
    s.contexts.append((await s.cdp.send.Target.createBrowserContext({}))["browserContextId"])
    await open_tab(s, s.contexts[-1])


async def click_popup(s: Session, selector: str) -> None:
    async def pages() -> set[str]:
        return {t["targetId"] for t in (await s.cdp.send.Target.getTargets())["targetInfos"] if t["type"] == "page"}

    known = await pages()
    await click(s, selector)
    await adopt(s, (await until(lambda: then(pages(), lambda now: now - known))).pop(), s.tab.context)
    await wait_until(s, "location.href !== 'about:blank' && document.readyState === 'complete'")


async def close_tab(s: Session) -> None:
    await s.cdp.send.Target.closeTarget({"targetId": s.tab.target})
    s.tabs.remove(s.tab)
    await switch_tab(s, 0)


async def click_dialog(s: Session, selector: str, accept: bool, text: str = "") -> Any:
    opened = record(s, "Page.javascriptDialogOpening")
    reply = then(
        until(lambda: opened), lambda _: send(s, "Page.handleJavaScriptDialog", accept=accept, promptText=text)
    )
    await asyncio.gather(reply, click(s, selector))
    return opened[0]["message"]


async def click_download(s: Session, selector: str, directory: str) -> None:
    progress = record(s, "Browser.downloadProgress")
    await s.cdp.send.Browser.setDownloadBehavior(
        {"behavior": "allow", "browserContextId": s.tab.context, "downloadPath": directory, "eventsEnabled": True}
    )
    await click(s, selector)
    await until(lambda: any(event["state"] != "inProgress" for event in progress))


async def cookies(s: Session) -> dict[str, str]:
    return {cookie["name"]: cookie["value"] for cookie in (await send(s, "Network.getCookies"))["cookies"]}


def listed(headers: dict[str, str]) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in headers.items()]


async def intercept(s: Session, routes: dict[str, Callable[[Any], Awaitable[object]]]) -> None:
    def paused(held: Any) -> Awaitable[object]:
        route = s.routes.get(held["request"]["url"])
        return route(held) if route else settle(s, held, "continueRequest")

    s.routes |= routes
    answer(s, "Fetch.requestPaused", paused)
    await send(s, "Fetch.enable", patterns=[{"urlPattern": "*"}], handleAuthRequests=s.authenticates)


async def settle(s: Session, held: Any, method: str, **params: Any) -> None:
    await send(s, f"Fetch.{method}", requestId=held["requestId"], **params)


async def mock(s: Session, url: str, status: int, headers: dict[str, str], body: str) -> None:
    response = {"responseCode": status, "responseHeaders": listed(headers), "body": b64encode(body.encode()).decode()}
    await intercept(s, {url: lambda held: settle(s, held, "fulfillRequest", **response)})


async def rewrite(s: Session, url: str, headers: dict[str, str]) -> None:
    def go_on(held: Any) -> Awaitable[None]:
        return settle(s, held, "continueRequest", headers=listed(held["request"]["headers"] | headers))

    await intercept(s, {url: go_on})


async def authenticate(s: Session, **credentials: str) -> None:
    s.authenticates, response = True, {"response": "ProvideCredentials", **credentials}
    answer(s, "Fetch.authRequired", lambda held: settle(s, held, "continueWithAuth", authChallengeResponse=response))
    await intercept(s, {})


async def network(s: Session, method: str, **params: Any) -> None:
    await send(s, "Network.enable")
    await send(s, f"Network.{method}", **params)


async def watch_network(s: Session) -> None:
    s.responses, s.finished = record(s, "Network.responseReceived"), record(s, "Network.loadingFinished")
    await send(s, "Network.enable")


async def responses(s: Session) -> list[dict[str, Any]]:
    return [{key: event["response"][key] for key in ("url", "status")} for event in s.responses]


async def response_body(s: Session, url: str) -> Any:
    request = (await until(lambda: [event["requestId"] for event in s.responses if event["response"]["url"] == url]))[
        -1
    ]
    await until(lambda: any(event["requestId"] == request for event in s.finished))
    found = await send(s, "Network.getResponseBody", requestId=request)
    return b64decode(found["body"]).decode() if found["base64Encoded"] else found["body"]


async def watch_console(s: Session) -> None:
    s.messages, s.errors = record(s, "Runtime.consoleAPICalled"), record(s, "Runtime.exceptionThrown")
    await send(s, "Runtime.enable")


def shown(value: Any) -> str:
    return str(value.get("description", value.get("value")))


async def console(s: Session) -> list[str]:
    return [" ".join(map(shown, message["args"])) for message in s.messages]


async def page_errors(s: Session) -> list[str]:
    return [shown(error["exceptionDetails"]["exception"]).partition("\n")[0] for error in s.errors]


async def set_geolocation(s: Session, **position: float) -> None:
    await s.cdp.send.Browser.grantPermissions({"permissions": ["geolocation"], "browserContextId": s.tab.context})
    await send(s, "Emulation.setGeolocationOverride", accuracy=1, **position)


async def accessibility(s: Session) -> str:
    nodes = [node for node in (await send(s, "Accessibility.getFullAXTree"))["nodes"] if not node["ignored"]]
    return "\n".join(" ".join(str(node.get(key, {}).get("value", "")) for key in ("role", "name")) for node in nodes)


async def screenshot(s: Session, area: dict[str, float] | None = None) -> Any:
    options = {"clip": {**area, "scale": 1}, "captureBeyondViewport": True} if area else {}
    return (await send(s, "Page.captureScreenshot", format="png", **options))["data"]


async def screenshot_element(s: Session, selector: str) -> Any:
    area, view = await box(s, selector), (await send(s, "Page.getLayoutMetrics"))["cssVisualViewport"]
    return await screenshot(s, {**area, "x": area["x"] + view["pageX"], "y": area["y"] + view["pageY"]})


OPERATIONS: dict[str, Callable[..., Awaitable[Any]]] = {
    "goto": goto,
    "goto_status": goto_status,
    "goto_idle": lambda s, url: goto(s, url, "networkIdle"),
    "reload": lambda s: loading(s, send(s, "Page.reload")),
    "back": lambda s: traverse(s, -1),
    "forward": lambda s: traverse(s, 1),
    "set_content": set_content,
    "url": lambda s: of_page(s, "location.href"),
    "title": lambda s: of_page(s, "document.title"),
    "content": content,
    "text": lambda s, selector: read(s, selector, "this.textContent"),
    "texts": lambda s, selector: evaluate(
        s, f"Array.from(document.querySelectorAll({json.dumps(selector)}), (match) => match.textContent)"
    ),
    "count": count,
    "attribute": attribute,
    "value": lambda s, selector: read(s, selector, "this.value"),
    "visible": lambda s, selector: read(s, selector, VISIBLE),
    "checked": lambda s, selector: read(s, selector, "this.checked"),
    "enabled": lambda s, selector: read(s, selector, "!this.matches(':disabled')"),
    "box": box,
    "xpath_text": lambda s, xpath: evaluate(s, f"{query_xpath(xpath)}.textContent"),
    "shadow_text": lambda s, host, selector: read(
        s, host, f"this.shadowRoot.querySelector({json.dumps(selector)}).textContent"
    ),
    "evaluate": evaluate,
    "click": click,
    "click_navigate": lambda s, selector: loading(s, click(s, selector)),
    "click_text": click_text,
    "click_role": click_role,
    "click_at": lambda s, **point: click_at(s, point),
    "double_click": lambda s, selector: click(s, selector, clicks=2),
    "right_click": lambda s, selector: click(s, selector, "right"),
    "hover": hover,
    "drag": drag,
    "wheel": lambda s, delta, **point: mouse(s, "mouseWheel", point, deltaX=0, deltaY=delta),
    "scroll_to": lambda s, selector: then(first(s, selector), lambda n: act(s, "DOM.scrollIntoViewIfNeeded", **n)),
    "focus": lambda s, selector: then(first(s, selector), lambda node: act(s, "DOM.focus", **node)),
    "type": type_text,
    "press": lambda s, key: stroke(s, *reversed(key.split("+"))),
    "fill": fill,
    "select": select,
    "set_checked": set_checked,
    "upload": lambda s, selector, paths: then(
        first(s, selector), lambda node: act(s, "DOM.setFileInputFiles", files=paths, **node)
    ),
    "wait_for": lambda s, selector: wait_until(s, query(selector)),
    "wait_visible": lambda s, selector: wait_until(
        s, f"[{query(selector)}].some((match) => match && function () {{ return {VISIBLE} }}.call(match))"
    ),
    "wait_gone": lambda s, selector: wait_until(s, f"!{query(selector)}"),
    "wait_until": wait_until,
    "wait_url": lambda s, text: wait_until(s, f"location.href.includes({json.dumps(text)})"),
    "enter_frame": enter_frame,
    "leave_frames": leave_frames,
    "new_tab": lambda s, url: then(open_tab(s, s.tab.context), lambda _: goto(s, url)),
    "click_popup": click_popup,
    "switch_tab": switch_tab,
    "close_tab": close_tab,
    "new_context": new_context,
    "click_dialog": click_dialog,
    "click_download": click_download,
    "cookies": cookies,
    "set_cookie": lambda s, **cookie: act(s, "Network.setCookie", path="/", **cookie),
    "clear_cookies": lambda s: act(s, "Network.clearBrowserCookies"),
    "storage_get": lambda s, key: evaluate(s, f"localStorage.getItem({json.dumps(key)})"),
    "storage_set": lambda s, key, value: evaluate(s, f"localStorage.setItem(...{json.dumps([key, value])})"),
    "init_script": lambda s, script: act(s, "Page.addScriptToEvaluateOnNewDocument", source=script),
    "mock": mock,
    "block": lambda s, url: intercept(s, {url: lambda held: settle(s, held, "failRequest", errorReason="Failed")}),
    "rewrite": rewrite,
    "extra_headers": lambda s, headers: network(s, "setExtraHTTPHeaders", headers=headers),
    "authenticate": authenticate,
    "watch_network": watch_network,
    "responses": responses,
    "response_body": response_body,
    "watch_console": watch_console,
    "console": console,
    "page_errors": page_errors,
    "set_viewport": lambda s, **size: act(
        s, "Emulation.setDeviceMetricsOverride", deviceScaleFactor=1, mobile=False, **size
    ),
    "set_user_agent": lambda s, text: act(s, "Emulation.setUserAgentOverride", userAgent=text),
    "set_timezone": lambda s, name: act(s, "Emulation.setTimezoneOverride", timezoneId=name),
    "set_color_scheme": lambda s, scheme: act(
        s, "Emulation.setEmulatedMedia", features=listed({"prefers-color-scheme": scheme})
    ),
    "set_geolocation": set_geolocation,
    "set_offline": lambda s, offline: network(
        s, "emulateNetworkConditions", offline=offline, latency=0, downloadThroughput=-1, uploadThroughput=-1
    ),
    "accessibility": accessibility,
    "screenshot": screenshot,
    "screenshot_full": lambda s: then(send(s, "Page.getLayoutMetrics"), lambda m: screenshot(s, m["cssContentSize"])),
    "screenshot_element": screenshot_element,
    "pdf": lambda s: then(send(s, "Page.printToPDF"), lambda printed: printed["data"]),
}
