"""The engines of a parity run: which there are, which are installed, and how each is reached."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.build.toolchains import BuildError
from harness.engines import sets
from harness.engines.catalogue import CHROME, INSTALLED_AT_SET_UP
from harness.engines.install import set_up
from harness.engines.pins import Engine, binary_digest, engine_names, install_command, is_installed, verified
from harness.engines.sets import EngineSet
from harness.errors import UsageError, unknown
from harness.parity.environments import FIREFOX_SETTING, Environment
from harness.parity.records import ORACLE, EngineRecord
from harness.store.manifest import Absence
from harness.workspace import Workspace

_PLAYWRIGHTS_ARGUMENTS = ("--headless", "--remote-debugging-", "--user-data-dir", "--no-sandbox")


@dataclass(frozen=True)
class Kind:
    environment: str = "playwright"
    browser: str | None = "chromium"
    stealth: bool = False
    javascript: bool = True


KINDS = {
    ORACLE: Kind(),
    "firefox": Kind(browser="firefox"),
    "webkit": Kind(browser="webkit"),
    "stealth": Kind(stealth=True),
    "patchright": Kind("patchright"),
    "rebrowser": Kind("rebrowser"),
    "turbo-surf-nojs": Kind("turbo-surf", browser=None, javascript=False),
    "turbo-surf-js": Kind("turbo-surf", browser=None),
}
"""The engines that a library starts by itself. Those of the active set are launched by us, and reached over CDP."""


@dataclass(frozen=True)
class Entrant:
    name: str
    kind: Kind
    environment: Environment
    record: EngineRecord
    options: dict[str, Any] = field(default_factory=dict)
    """For Playwright's `launch`."""
    over_cdp: Engine | None = None


@dataclass(frozen=True)
class Roster:
    engine_set: str
    entrants: list[Entrant]
    """The oracle comes first."""
    skipped: dict[str, Absence]


def install(workspace: Workspace, names: Sequence[str]) -> None:
    for name in names:
        if name not in KINDS:
            raise UsageError(f"--install: {unknown('engine', name, KINDS)}\nOthers are added by: hbench engines add")
    for name in names:
        environment, browser = _obtained(workspace, name, KINDS[name]), KINDS[name].browser
        if browser in ("firefox", "webkit") and not environment.has_browser(browser):
            try:
                environment.download_browser(browser)
            except BuildError as error:
                raise UsageError(f"{name} could not be installed: {error}") from None


def assemble(workspace: Workspace, wanted: Sequence[str]) -> Roster:
    """With no name, every installed engine. A named one is installed if a locked package is all that it lacks."""
    in_set = _set_engines(sets.load_set(workspace))
    for name in wanted:
        if name not in KINDS and name not in in_set:
            raise UsageError(unknown("engine", name, [*KINDS, *in_set]))
    engine_set = set_up(workspace, None, [CHROME, *(wanted or set(INSTALLED_AT_SET_UP) & in_set.keys())])
    chrome, in_set = verified(workspace, engine_set, CHROME), _set_engines(engine_set)
    entrants, skipped = [], {}
    for name in (name for name in [*KINDS, *in_set] if not wanted or name in (ORACLE, *wanted)):
        if name in KINDS:
            found = _of_library(workspace, name, chrome, needed=name in (ORACLE, *wanted))
        else:
            found = _of_set(workspace, name, engine_set, in_set[name])
        if isinstance(found, Entrant):
            entrants.append(found)
        elif wanted:
            raise UsageError(f"{name}: {found.reason}\nTo install it: {found.remedy}")
        else:
            skipped[name] = found
    return Roster(engine_set.name, entrants, skipped)


def _set_engines(engine_set: EngineSet) -> dict[str, str]:
    """By their names in this lane, where `firefox` and the like are taken."""
    return {f"{name}-cdp" if name in KINDS else name: name for name in engine_names(engine_set)}


def _obtained(workspace: Workspace, name: str, kind: Kind) -> Environment:
    environment = Environment(workspace, kind.environment)
    try:
        environment.obtain()
    except BuildError as error:
        raise UsageError(f"{name}: {error}\nTo try again: hbench parity --install {name}") from None
    return environment


def _of_set(workspace: Workspace, name: str, engine_set: EngineSet, own_name: str) -> Entrant | Absence:
    if not is_installed(workspace, engine_set, own_name):
        return Absence(reason="not installed", remedy=install_command(workspace, engine_set, own_name))
    engine, environment = verified(workspace, engine_set, own_name), Environment(workspace, Kind.environment)
    record = EngineRecord(
        driver=f"{environment.pin()} over CDP",
        version=engine.pin.version,
        sha256=engine.pin.sha256,
        arguments=list(map(workspace.portable, engine.arguments)),
    )
    return Entrant(name, Kind(), environment, record, over_cdp=engine)


def _of_library(workspace: Workspace, name: str, chrome: Engine, *, needed: bool) -> Entrant | Absence:
    if name == "firefox" and (setting := os.environ.get(FIREFOX_SETTING)):
        return _stock_firefox(workspace, setting)
    kind, absent = KINDS[name], Absence(reason="not installed", remedy=f"hbench parity --install {name}")
    if not needed and not Environment(workspace, kind.environment).present:
        return absent
    environment = _obtained(workspace, name, kind)
    record = EngineRecord(driver=environment.pin(), javascript=kind.javascript)
    options: dict[str, Any] = {}
    if kind.stealth:
        record.driver += f" with {environment.pin('playwright-stealth')}"
    if kind.browser == "chromium":
        # One binary with one set of flags, so that these engines differ from the oracle by their library alone.
        flags = [word for word in chrome.arguments if word[:2] == "--" and not word.startswith(_PLAYWRIGHTS_ARGUMENTS)]
        sandbox = os.geteuid() != 0 and "--no-sandbox" not in chrome.arguments
        options = {"executable_path": str(chrome.binary), "args": flags, "chromium_sandbox": sandbox}
        record.sha256, record.arguments = chrome.pin.sha256, list(map(workspace.portable, flags))
    elif kind.browser and not environment.has_browser(kind.browser):
        return absent
    return Entrant(name, kind, environment, record, options)


def _stock_firefox(workspace: Workspace, setting: str) -> Entrant:
    """Playwright drives Mozilla's own builds too, through another protocol."""
    if not (found := shutil.which(setting)):
        raise UsageError(f"{FIREFOX_SETTING}={setting} is not an executable file. Correct it, or unset it.")
    kind, binary = Kind("stock-firefox", "firefox"), Path(found).absolute()
    environment = _obtained(workspace, "firefox", kind)
    record = EngineRecord(driver=f"{environment.pin()} over BiDi", sha256=binary_digest(workspace, binary))
    # Playwright never hears of a page that comes from the back-forward cache, and turns that off in its own build.
    preferences = {"browser.sessionhistory.max_total_viewers": 0}
    options = {"executable_path": str(binary), "channel": "moz-firefox", "firefox_user_prefs": preferences}
    return Entrant("firefox", kind, environment, record, options)
