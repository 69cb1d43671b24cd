"""What turbo-surf leaves to its caller: fetching, cookies, history, and what a click does by itself."""

import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import urldefrag, urlencode, urlsplit
from urllib.request import urlopen

import requests
import turbo_surf

from parity_worker.turbo import forms, scripts
from parity_worker.turbo.api import Error, Partial
from parity_worker.turbo.document import Document, Element
from parity_worker.unsupported import Unsupported

BLANK = "about:blank"
_CHARSET = re.compile(r"""charset=["']?([\w-]+)""", re.IGNORECASE)


@dataclass
class Response(Partial):
    url: str
    status: int
    headers: dict[str, str]
    _body: bytes

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    def body(self) -> bytes:
        return self._body

    def text(self) -> str:
        declared = _CHARSET.search(f"{self.headers.get('content-type')} {self._body[:1024].decode('latin-1')}")
        return self._body.decode(declared[1] if declared else "utf-8-sig", "replace")


class Tab:
    def __init__(self, javascript: bool) -> None:
        self.javascript = javascript
        self.http = requests.Session()
        self.http.headers["User-Agent"] = f"turbo-surf/{turbo_surf.version()} (headless-bench)"
        self._history: list[tuple[str, dict[str, Any]]] = [(BLANK, {})]
        self._place = 0
        self.show("", BLANK)

    def show(self, html: str, url: str) -> None:
        self.document = Document(html, url)
        self.realm = scripts.Realm(self.document)
        if self.javascript:
            scripts.render(self.document, self._script)

    def visit(self, url: str, **request: Any) -> Response | None:
        response = self._load(url, request, anew="#" not in url)
        redirected = response and response.url != url
        self._history[self._place + 1 :] = [(self.document.url, {} if redirected else request)]
        self._place += 1
        return response

    def traverse(self, step: int) -> Response | None:
        """As under Playwright, there is no back-forward cache: the page is fetched again."""
        if not 0 <= self._place + step < len(self._history):
            return None
        self._place += step
        url, request = self._history[self._place]
        return self._load(url, request, anew=not step)

    def click(self, element: Element) -> None:
        document = self.document
        target = document.around(element, "a[href], button, input, label")
        if target and target.tag == "label":
            target = forms.control_of(document, target)
        if target and target.tag == "a" and self._is_plain_link(target):
            self.visit(document.resolve(target.attributes["href"]), headers={"Referer": document.url})
        elif target and target.kind in forms.TICKED:
            forms.tick(document, target, target.kind == "radio" or not forms.values_of(document, target))
        elif target and target.kind == "submit" and (form := forms.form_of(document, target)):
            self.submit(form, target)
        elif not target or target.tag == "a" or target.kind in forms.BUTTONS:
            raise Unsupported(f"Locator.click on a <{element.tag}> that neither follows a link nor submits a form")

    def submit(self, form: Element, submitter: Element | None) -> None:
        def setting(name: str) -> str:
            return (submitter.attributes if submitter else {}).get(f"form{name}", form.attributes.get(name, ""))

        entries = list(forms.entries(self.document, form, submitter))
        url, headers = self.document.resolve(setting("action")), {"Referer": self.document.url}
        if setting("method").lower() != "post":
            self.visit(urlsplit(url)._replace(query=urlencode(entries)).geturl(), headers=headers)
        elif setting("enctype").lower() == "multipart/form-data":
            self.visit(url, method="POST", headers=headers, files=[(name, (None, value)) for name, value in entries])
        else:
            self.visit(url, method="POST", headers=headers, data=entries)

    @staticmethod
    def _is_plain_link(link: Element) -> bool:
        href = link.attributes["href"].strip().lower()
        return href != "#" and not href.startswith("javascript:") and link.attributes.get("target") != "_blank"

    def _load(self, url: str, request: dict[str, Any], *, anew: bool) -> Response | None:
        if not anew and "method" not in request and urldefrag(url).url == urldefrag(self.document.url).url:
            self.document.url = url
            return None
        response = self._fetch(url, **request)
        self.show(response.text(), response.url)
        return response if url.startswith("http") else None

    def _fetch(self, url: str, method: str = "GET", **request: Any) -> Response:
        if url == BLANK:
            return Response(url, 200, {}, b"")
        try:
            if url.startswith(("data:", "file:")):
                with urlopen(url) as local:
                    return Response(url, 200, {"content-type": local.headers["content-type"]}, local.read())
            answer = self.http.request(method, url, **request)
        except (OSError, ValueError) as error:
            raise Error(f"{url} could not be fetched: {error}") from None
        headers = {name.lower(): value for name, value in answer.headers.items()}
        return Response(answer.url, answer.status_code, headers, answer.content)

    def _script(self, url: str) -> str:
        """As in a browser, a page goes on without a script that cannot be had, and never gets a local file."""
        try:
            response = None if url.startswith("file:") else self._fetch(url)
        except Error:
            return ""
        return response.text() if response and response.ok else ""
