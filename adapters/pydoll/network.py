"""Watching and intercepting requests."""

# mypy: allow-untyped-calls

from base64 import b64encode
from typing import Any
from urllib.parse import urlsplit

from pydoll.protocol.fetch.types import AuthChallengeResponseType
from pydoll.protocol.network.types import ErrorReason

from protocol import NETWORK_EVENTS, listed
from session import Handler, Session


async def send(s: Session, command: Any) -> None:
    await s.tab.enable_network_events()
    await s.send(command)


async def cookies(s: Session) -> dict[str, str]:
    # pydoll returns every cookie of the context.
    page = urlsplit(await s.tab.current_url())
    ours = (c for c in await s.tab.get_cookies() if c["domain"] == page.hostname and page.path.startswith(c["path"]))
    return {cookie["name"]: cookie["value"] for cookie in ours}


async def watch(s: Session) -> None:
    s.traffic = await s.record(*NETWORK_EVENTS)
    await s.tab.enable_network_events()


async def intercept(s: Session, routes: dict[str, Handler]) -> None:
    async def paused(event: Any) -> None:
        held = event["params"]
        route = s.routes.get(held["request"]["url"])
        await (route(held) if route else tab.continue_request(held["requestId"]))

    tab = s.tab
    s.routes |= routes
    if not tab.fetch_events_enabled:
        await tab.on("Fetch.requestPaused", paused)
    await tab.enable_fetch_events(handle_auth=s.authenticates)


async def mock(s: Session, url: str, status: int, headers: dict[str, str], body: str) -> None:
    encoded = b64encode(body.encode()).decode()
    await intercept(s, {url: lambda held: s.tab.fulfill_request(held["requestId"], status, listed(headers), encoded)})


async def block(s: Session, url: str) -> None:
    await intercept(s, {url: lambda held: s.tab.fail_request(held["requestId"], ErrorReason.FAILED)})


async def rewrite(s: Session, url: str, headers: dict[str, str]) -> None:
    async def go_on(held: Any) -> None:
        await s.tab.continue_request(held["requestId"], headers=listed(held["request"]["headers"] | headers))

    await intercept(s, {url: go_on})


async def authenticate(s: Session, username: str, password: str) -> None:
    async def answer(event: Any) -> None:
        provide = AuthChallengeResponseType.PROVIDE_CREDENTIALS
        await s.tab.continue_with_auth(event["params"]["requestId"], provide, username, password)

    s.authenticates = True
    await s.tab.on("Fetch.authRequired", answer)
    await intercept(s, {})
