"""Watching and intercepting requests."""

from base64 import b64decode, b64encode
from collections.abc import Awaitable
from typing import Any

from protocol import NETWORK_EVENTS, Recording, listed
from session import Handler, Session


async def send(s: Session, method: str, **params: Any) -> None:
    await s.send("Network.enable")
    await s.send(f"Network.{method}", **params)


async def cookies(s: Session) -> dict[str, str]:
    return {cookie["name"]: cookie["value"] for cookie in (await s.send("Network.getCookies"))["cookies"]}


async def watch(s: Session) -> Recording:
    s.traffic = s.record(*NETWORK_EVENTS)
    await s.send("Network.enable")
    return s.traffic


async def response_body(s: Session, url: str) -> Any:
    request = await (s.traffic or await watch(s)).finished_request(url)
    found = await s.send("Network.getResponseBody", requestId=request)
    return b64decode(found["body"]).decode() if found["base64Encoded"] else found["body"]


async def settle(s: Session, held: Any, method: str = "continueRequest", **params: Any) -> None:
    await s.send(f"Fetch.{method}", requestId=held["requestId"], **params)


async def intercept(s: Session, routes: dict[str, Handler]) -> None:
    def paused(held: Any) -> Awaitable[object]:
        route = s.routes.get(held["request"]["url"])
        return route(held) if route else settle(s, held)

    s.routes |= routes
    s.answer("Fetch.requestPaused", paused)
    await s.send("Fetch.enable", patterns=[{"urlPattern": "*"}], handleAuthRequests=s.authenticates)


async def mock(s: Session, url: str, status: int, headers: dict[str, str], body: str) -> None:
    response = {"responseCode": status, "responseHeaders": listed(headers), "body": b64encode(body.encode()).decode()}
    await intercept(s, {url: lambda held: settle(s, held, "fulfillRequest", **response)})


async def block(s: Session, url: str) -> None:
    await intercept(s, {url: lambda held: settle(s, held, "failRequest", errorReason="Failed")})


async def rewrite(s: Session, url: str, headers: dict[str, str]) -> None:
    await intercept(s, {url: lambda held: settle(s, held, headers=listed(held["request"]["headers"] | headers))})


async def authenticate(s: Session, **credentials: str) -> None:
    s.authenticates, response = True, {"response": "ProvideCredentials", **credentials}
    s.answer("Fetch.authRequired", lambda held: settle(s, held, "continueWithAuth", authChallengeResponse=response))
    await intercept(s, {})
