"""What the local suite's apps share: a seeded world, a state that only their forms change, and their pages."""

import copy
import functools
import random
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from aiohttp import web
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from harness.corpus.values import seeded_values

State = dict[str, dict[str, str]]
"""Tables of text. An empty value and a missing one are the same."""
Form = Mapping[str, str]


class Refused(Exception):
    """A form that the app does not accept. The message is shown on the page."""


@functools.cache
def _pages() -> Environment:
    loader = FileSystemLoader(Path(__file__).with_name("pages"))
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)


class App:
    """`GET /x` is the macro `x` of the app's template, and `POST /x` its method `post_x`."""

    name: ClassVar[str]
    title: ClassVar[str]
    menu: ClassVar[dict[str, str]]

    def __init__(self, seed: str) -> None:
        self.random = random.Random(seed)
        self.state: State = defaultdict(dict)
        self.requests = 0
        self.fault: Exception | None = None
        """An error of the app's own, which must not be charged to the agent."""
        self._notice = ""
        spare = (seeded_values(f"{seed}:{batch}") for batch in range(8))
        words = (value for values in spare for key, value in values.items() if key.startswith("word"))
        self._words = iter(dict.fromkeys(words))
        first, last = self.word(), self.word()
        self.facts = {
            "person": f"{first} {last}",
            "email": f"{first}@{last}.example".lower(),
            "street": f"{self.random.randint(2, 98)} {self.word()} Road",
            "text": f"Please ask for {self.word()} at the desk",
            "count": str(self.random.randint(2, 4)),
        }
        """What a task's placeholders stand for."""
        self.populate()
        self._initial = copy.deepcopy(self.state)

    def populate(self) -> None:
        raise NotImplementedError

    def word(self) -> str:
        return str(next(self._words)).capitalize()

    def add(self, kind: str, entry: Form) -> None:
        """Entries are numbered, so that doing a thing twice is not doing it once."""
        self.state[f"{kind}{len(self.added(kind)) + 1}"] = dict(entry)

    def added(self, kind: str) -> list[dict[str, str]]:
        return [entry for name, entry in self.state.items() if re.fullmatch(rf"{kind}\d+", name)]

    def done(self, notice: str, page: str) -> str:
        self._notice = notice
        return page

    def changes(self) -> State:
        changed: State = defaultdict(dict)
        for table in [*self.state]:
            before, now = self._initial[table], self.state[table]
            for key in {**before, **now}:
                if before.get(key, "") != now.get(key, ""):
                    changed[table][key] = now.get(key, "")
        return dict(changed)

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        self.requests += 1
        name = request.path.strip("/") or "home"
        sent = await request.post() if request.method == "POST" else None
        try:
            if sent is not None:
                return self._post(name, sent, request.headers.get("X-Requested-With") == "fetch")
            return web.Response(text=self._page(name, request.query), content_type="text/html")
        except Refused as refusal:
            return web.Response(status=422, text=str(refusal))
        except web.HTTPException:
            raise
        except Exception as error:
            self.fault = error
            raise

    def _post(self, name: str, sent: Mapping[str, object], by_script: bool) -> web.Response:
        if not (action := getattr(self, f"post_{name}", None)):
            raise web.HTTPNotFound
        page = action({key: " ".join(str(value).split()) for key, value in sent.items()})
        if by_script:
            notice, self._notice = self._notice, ""
            return web.Response(text=notice)
        raise web.HTTPSeeOther(page)

    def _page(self, name: str, query: Form) -> str:
        given = {"app": self, "query": query, "asked": functools.partial(known, query)}
        macros = _pages().get_template(f"{self.name}.html").make_module(given)
        if name.startswith("_") or name not in vars(macros):
            raise web.HTTPNotFound
        content = getattr(macros, name)()
        if name.startswith("part_"):
            return str(content)
        notice, self._notice = self._notice, ""
        return _pages().get_template("layout.html").render(app=self, content=content, notice=notice)


def required(form: Form, *names: str) -> dict[str, str]:
    if missing := [name for name in names if not form.get(name)]:
        raise Refused(f"Go back and fill in: {', '.join(missing)}")
    return {name: form[name] for name in names}


def known(form: Form, field: str, choices: Mapping[str, object]) -> str:
    if form.get(field) not in choices:
        raise Refused(f"There is no such {field}.")
    return form[field]
