"""Reading TOML and JSON files into models, with errors that name the file and the field."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli
from pydantic import BaseModel, ConfigDict, ValidationError

from harness.errors import NewerFormat, UsageError
from harness.files import write_atomically

FORMAT_VERSION = 1
MAX_TOML_BYTES = 8 * 1024 * 1024
MAX_NESTING = 100


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", populate_by_name=True, serialize_by_alias=True, defer_build=True)


class Stored(Model):
    """A file that users keep from one release to the next."""

    format_version: int = FORMAT_VERSION


def read_toml(path: Path, shown: str) -> dict[str, Any]:
    if path.stat().st_size > MAX_TOML_BYTES:
        raise UsageError(f"{shown}: larger than {MAX_TOML_BYTES >> 20} MiB. Split it.")
    try:
        document = tomli.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise UsageError(f"{shown}: not UTF-8 text. Save it as UTF-8.") from None
    except (tomli.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{shown}: not valid TOML: {error}. Correct it there.") from None
    level: list[Any] = [document]
    for _ in range(MAX_NESTING):
        members = (each.values() if isinstance(each, dict) else each for each in level)
        if not (level := [member for own in members for member in own if isinstance(member, dict | list)]):
            return document
    raise UsageError(f"{shown}: tables and lists are nested more than {MAX_NESTING} deep. Flatten them.")


def read_json[M: BaseModel](model: type[M], path: Path, shown: str) -> M:
    try:
        data = json.loads(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        raise UsageError(f"{shown}: no such file.") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{shown}: not valid UTF-8 JSON: {error}. Correct or restore the file.") from None
    return parse(model, data, shown)


def write_json(path: Path, document: BaseModel) -> None:
    write_atomically(path, as_json(document))


def as_json(document: BaseModel) -> str:
    return document.model_dump_json(indent=2) + "\n"


def parse[M: BaseModel](model: type[M], data: Any, where: str) -> M:
    version = data.get("format_version") if isinstance(data, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise NewerFormat(where, version, FORMAT_VERSION)
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise UsageError("\n".join(f"{where}: {_describe(problem)}" for problem in error.errors())) from None


def _describe(problem: Mapping[str, Any]) -> str:
    field = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"]).lstrip(".")
    message = {
        "missing": "is required. Add it.",
        "extra_forbidden": "is not a known field. Check its spelling and letter case, or remove it.",
    }.get(problem["type"], problem["msg"].removeprefix("Value error, "))
    return f"{field}: {message}" if field else str(message)
