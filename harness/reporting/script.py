"""The stand-alone script that `hbench explain` writes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, Template

from harness.reporting.replay import Extent, Replay
from harness.reporting.text import clip, visible
from harness.scoring.divergence import Divergence
from harness.scoring.traffic import Recording

_TEMPLATE = Path(__file__).with_name("templates") / "script.py.jinja"


@dataclass(frozen=True)
class Setting:
    """What a script needs beside the traffic."""

    file: str
    header: Sequence[str]
    pages: dict[str, list[Any]]
    files: dict[str, str]
    seconds: float


def script(own: Recording, reference: Recording, divergence: Divergence, setting: Setting, extent: Extent) -> str:
    replay = Replay(own, reference, divergence, extent)
    lead, check = replay.lines()
    used = {name for line in lead + check for name in re.findall(r"^(?:\w+ = )?(\w+)\(", line)}
    template: Template = Template(
        _TEMPLATE.read_text("utf-8"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return template.render(
        python=repr,
        file=visible(setting.file),
        header=[clip(visible(line), 400) for line in setting.header],
        lead=lead,
        check=check,
        used=used,
        aims=any("aim(" in line for line in lead + check),
        site=any("<<" in line for line in lead + check + replay.long_texts)
        or used & {"release", "server_saw", "server_never_saw"},
        pages=setting.pages,
        files=setting.files,
        seconds=setting.seconds,
        webdriver=own.protocol == "WebDriver",
        long_texts=replay.long_texts,
    )
