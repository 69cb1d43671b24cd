"""The engines that we know, one TOML file each."""

import functools
from dataclasses import dataclass, field
from pathlib import Path

import tomli

CHROME = "chrome"
BRIDGE = "chromedriver"
ROSTER = (CHROME, "moli", "lightpanda", "obscura")
"""A formal score needs all of these."""

INSTALLED_AT_SET_UP = (CHROME, BRIDGE, "lightpanda")


@dataclass(frozen=True)
class Profile:
    """docs/adding-an-engine.md explains each field. An engine that we have never heard of has the defaults."""

    link: str | None = None
    arguments: list[str] = field(default_factory=list)
    root_arguments: list[str] = field(default_factory=list)
    help_arguments: list[str] = field(default_factory=list)
    optional_arguments: list[list[str]] = field(default_factory=list)
    version_arguments: list[str] = field(default_factory=lambda: ["--version"])
    env: dict[str, str] = field(default_factory=dict)
    version: str | None = None
    release_url: str | None = None
    wheel: str | None = None
    commands: list[str] = field(default_factory=list)
    wrapped: list[str] = field(default_factory=list)
    system_package: str | None = None
    known: dict[str, str] = field(default_factory=dict)


@functools.cache
def profiles() -> dict[str, Profile]:
    return {path.stem: Profile(**tomli.loads(path.read_text())) for path in Path(__file__).parent.glob("*.toml")}


def profile_of(name: str) -> Profile:
    return profiles().get(name, Profile())


def roster_order(name: str) -> tuple[int, str]:
    return (ROSTER.index(name) if name in ROSTER else len(ROSTER), name)
