"""The expectations file: TOML, with one line for each task, so that a change reads well in a pull request."""

from pathlib import Path
from typing import Any

import tomlkit
from pydantic import Field, field_validator

from harness.documents import FORMAT_VERSION, Stored, parse, read_toml
from harness.errors import UsageError
from harness.files import write_atomically
from harness.scoring.expectations import Expectations, Expected

_HEADER = f"""# What `hbench check` expects: "pass", "fail", or "flaky" for either. --update keeps comments.
format_version = {FORMAT_VERSION}
"""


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
    """Lines that stay true are left as they are."""
    document = tomlkit.parse(path.read_text("utf-8-sig") if path.exists() else _HEADER)
    engines = document.setdefault("engines", tomlkit.table(is_super_table=True))
    for engine in engines.keys() - expectations.keys():
        del engines[engine]
    for engine, tasks in expectations.items():
        table = engines.setdefault(engine, tomlkit.table())
        earlier = table.unwrap()
        for task in earlier.keys() - tasks.keys():
            del table[task]
        table.update({task: expected for task, expected in tasks.items() if earlier.get(task) != expected})
    write_atomically(path, tomlkit.dumps(document))
