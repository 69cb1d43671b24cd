"""The expectations file: TOML, with one line for each task, so that a change reads well in a pull request."""

import contextlib
import re
from pathlib import Path
from typing import Any

import tomli
import tomli_w
from pydantic import Field, field_validator

from harness.documents import FORMAT_VERSION, Stored, parse, read_toml
from harness.errors import UsageError
from harness.files import write_atomically
from harness.scoring.expectations import Expectations, Expected

_HEADER = f"""# What `hbench check` expects: "pass", "fail", or "flaky" for either. --update keeps comments.
format_version = {FORMAT_VERSION}
"""

_LINE = re.compile(r"""((?:"[^"]*"|'[^']*'|[^#"'])*?)(\s*#.*)?""")


class _File(Stored):
    engines: dict[str, dict[str, Expected]] = Field(default_factory=dict)

    @field_validator("engines", mode="before")
    @classmethod
    def _has_quoted_ids(cls, engines: Any) -> Any:
        for engine, tasks in engines.items() if isinstance(engines, dict) else []:
            if isinstance(tasks, dict) and any(isinstance(value, dict) for value in tasks.values()):
                raise ValueError(f'{engine} has a name with a dot outside quotes. Write "l1.rod.tabs.open" = "fail".')
        return engines


def read_expectations(path: Path) -> Expectations:
    if not path.is_file():
        raise UsageError(f"{path}: no such file. To write it from this run, add --update.")
    return parse(_File, read_toml(path, str(path)), str(path)).engines


def write_expectations(path: Path, expectations: Expectations) -> None:
    """Sorted, so that two branches seldom conflict. A comment stays with its line."""
    comments = _comments(path.read_text("utf-8-sig") if path.exists() else _HEADER)

    def commented(line: str, *key: str) -> str:
        above, beside = comments.get(key, ("", ""))
        return f"{above}{line.rstrip()}{beside}\n"

    lines = [commented(f"format_version = {FORMAT_VERSION}", "", "format_version")]
    for engine, tasks in sorted(expectations.items()):
        lines += ["\n", commented(tomli_w.dumps({"engines": {engine: {}}}), engine)]
        lines += [commented(tomli_w.dumps({task: tasks[task]}), engine, task) for task in sorted(tasks)]
    write_atomically(path, "".join([*lines, comments[()][0]]))


def _comments(text: str) -> dict[tuple[str, ...], tuple[str, str]]:
    """The comments above and beside each engine's heading and each task. tomlkit is too slow for a whole corpus."""
    comments: dict[tuple[str, ...], tuple[str, str]] = {}
    engine = above = ""
    for line in text.split("\n"):
        if line.lstrip().startswith("#"):
            above += f"{line}\n"
        elif parts := _LINE.fullmatch(line):
            with contextlib.suppress(ValueError):  # a layout of the user's own, such as an inline table
                ((name, value),) = tomli.loads(parts[1]).items()
                if name == "engines":
                    (engine,) = value
                comments[(engine,) if name == "engines" else (engine, name)] = above, parts[2] or ""
                above = ""
    return comments | {(): (above, "")}
