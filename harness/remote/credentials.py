"""A recipe's endpoint and headers: as they are sent, and as they may be shown."""

import base64
import ipaddress
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from urllib.parse import quote, quote_plus, unquote, unquote_plus

from yarl import URL

from harness.errors import UsageError
from harness.remote.recipe import Recipe

HIDDEN = "***"
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_PARTS = re.compile(r"(?:(\w+://)([^/?#]*@)?)?([^/?#]*)([^?#]*)(\?[^#]*)?")
_COMMON_WORDS = {
    "",
    "devtools",
    "browser",
    "json",
    "version",
    "cdp",
    "chrome",
    "chromium",
    "kitesurf",
    "Bearer",
    "Basic",
}
_SHORTEST_SECRET = 6
"""A shorter value, such as `true`, would be found in any text. It is still left out of what a run records."""


@dataclass(frozen=True)
class Access:
    """None of it may be printed or stored."""

    url: URL = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    secrets: list[str] = field(repr=False)

    def redact(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, HIDDEN)
        return text


def variables(*templates: str | None) -> list[str]:
    return list(dict.fromkeys(name for template in templates for name in _VARIABLE.findall(template or "")))


def needed_variables(recipe: Recipe) -> list[str]:
    settings = recipe.settings
    return variables(settings.endpoint, *settings.headers.values(), settings.fixtures.url, settings.fixtures.cross_url)


def value_of(name: str) -> str:
    """Without the line end that a secret file or a CRLF `.env` leaves on it."""
    return os.environ.get(name, "").strip()


def expand(template: str, where: str) -> str:
    if unset := [name for name in variables(template) if not value_of(name)]:
        raise UsageError(f"{where}: needs {' and '.join(unset)} in the environment. To set it: export {unset[0]}=…")
    return _VARIABLE.sub(lambda found: value_of(found[1]), template).strip()


def parse_url(text: str, schemes: Iterable[str], where: str) -> URL:
    """The error never repeats the text, which may hold a credential."""
    try:
        url = URL(text)
        if url.scheme in schemes and url.host and url.port and not re.search(r"\s", text):
            return url
    except ValueError:
        pass
    starts = " or ".join(f"{scheme}://" for scheme in schemes)
    raise UsageError(f"{where}: is not a URL that starts with {starts} and names a host. Correct it.")


def is_loopback(url: URL) -> bool:
    try:
        return ipaddress.ip_address(url.host or "").is_loopback
    except ValueError:
        return (url.host or "").rpartition(".")[2] == "localhost"


def resolve(recipe: Recipe) -> Access:
    settings, where = recipe.settings, recipe.where("endpoint")
    written = expand(settings.endpoint, where)
    url = parse_url(written, ("wss", "ws", "https", "http"), where)
    headers = {}
    for number, (name, template) in enumerate(settings.headers.items(), 1):
        if not re.fullmatch(r"[\w-]+", name, re.ASCII):
            raise UsageError(f"{recipe.where('headers')}: name {number} is no header's. Use letters, digits and -.")
        headers[name] = expand(template, where := recipe.where(f"headers.{name}"))
        if not (headers[name].isascii() and headers[name].isprintable()):
            raise UsageError(f"{where}: the value is not one line of ASCII text. Correct it.")
    if (url.user or url.password) and "authorization" not in map(str.lower, headers):
        login = f"{url.user or ''}:{url.password or ''}"
        headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
    found = {*_candidates(recipe, written, headers)} - _COMMON_WORDS
    spellings = {form for secret in found if len(secret) >= _SHORTEST_SECRET for form in _spellings(secret)}
    return Access(url.with_user(None).with_fragment(None), headers, sorted(spellings, key=len, reverse=True))


def _candidates(recipe: Recipe, url: str, headers: Mapping[str, str]) -> Iterator[str]:
    """Nothing tells which part of a URL or a header is the credential, so each may be."""
    from_environment = [*map(value_of, variables(recipe.settings.endpoint, *recipe.settings.headers.values()))]
    yield from from_environment
    for value in headers.values():
        yield from (value, *re.split(r"[\s;,]+", value), *re.findall(r"=([^\s;,]+)", value))
    if not recipe.built_in or url in from_environment:
        _, login, _, path, query = _split(url)
        yield from (*login.removesuffix("@").split(":", 1), *path.split("/"))
        yield from (pair.split("=", 1)[-1] for pair in query[1:].split("&"))


def _spellings(secret: str) -> set[str]:
    plain = {secret, unquote(secret), unquote_plus(secret)}
    encoders = (
        str,
        quote,
        quote_plus,
        lambda text: json.dumps(text)[1:-1],
        lambda text: URL(f"?{text}").raw_query_string,
    )
    return {encode(text) for text in plain for encode in encoders}


def _split(url: str) -> tuple[str, ...]:
    """Scheme, login, host, path and query, also of a template that is no URL yet."""
    found = _PARTS.match(url.strip())
    assert found
    return found.groups("")


def _masked(part: str) -> str:
    return part if part in _COMMON_WORDS or _VARIABLE.fullmatch(part) else HIDDEN


def shown_endpoint(recipe: Recipe) -> str:
    """Variables stay names. Of the rest, only the host and the names of parameters are shown."""
    if recipe.built_in:
        return recipe.settings.endpoint
    scheme, login, host, path, query = _split(recipe.settings.endpoint)
    pairs = [pair.partition("=") for pair in query[1:].split("&")]
    shown = "&".join(f"{name}={_masked(value)}" if value.strip("=") else _masked(name) for name, _, value in pairs)
    start = f"{scheme}{login and HIDDEN + '@'}{host}" if scheme else _masked(host)
    return start + "/".join(map(_masked, path.split("/"))) + (query and f"?{shown}")


def shown_header(name: str, value: str) -> str:
    return f"{name}: {' '.join(map(_masked, value.split()))}"
