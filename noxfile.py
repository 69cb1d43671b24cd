"""doctor, tests, lint and types, and one session for each toolchain.

The Python side is `.venv`, which `./bench` makes from the lock file. Each driver has an environment of its own
under `build_artifacts/adapters/`, the very one that runs use. A toolchain's session builds those and proves them.
"""

import os
import shutil
import sys
from pathlib import Path

import nox

from harness.agents.lane import Lane
from harness.build import toolchains
from harness.build.adapters import AdapterBuild, NpmInstall
from harness.drivers.catalogue import ADAPTERS, Driver, drivers
from harness.parity import environments, roster
from harness.workspace import Workspace

nox.options.default_venv_backend = "none"
nox.options.sessions = ["lint", "types", "tests"]

WORKSPACE = Workspace(Path(__file__).resolve().parent)


def module(session: nox.Session, *arguments: str | Path) -> None:
    session.run(sys.executable, "-m", *arguments)


def drivers_of(toolchain: str) -> list[Driver]:
    return [driver for driver in drivers().values() if driver.toolchain == toolchain]


def tools_of(toolchain: str) -> dict[str, str]:
    return {"PATH": toolchains.obtain(WORKSPACE, toolchain).path}


@nox.session
def doctor(session: nox.Session) -> None:
    """Check pins, launches, identities and adapters."""
    module(session, "harness", "doctor", *session.posargs)


@nox.session
def tests(session: nox.Session) -> None:
    """Every test, those on real engines and drivers too."""
    module(session, "pytest", "--real", "--numprocesses", "3", "--dist", "loadfile", *session.posargs)


@nox.session
def types(session: nox.Session) -> None:
    """mypy, on the harness, and on each Python adapter and the agent lane against its own environment."""
    module(session, "mypy")
    _lane_types(session)
    for driver in drivers_of("python"):
        python = AdapterBuild(WORKSPACE, driver).obtain(retry=True).command[0]
        cache = Path(".mypy_cache", driver.name)
        module(session, "mypy", "--python-executable", python, "--cache-dir", cache, driver.loop_folder, driver.folder)
    for name, sources in {"playwright": "routines", "turbo-surf": "parity_adapter.py"}.items():
        environment = environments.Environment(WORKSPACE, name)
        environment.obtain()
        cache = Path(".mypy_cache", f"parity-{name}")
        checked = environments.SOURCE / sources
        module(session, "mypy", "--python-executable", environment.python, "--cache-dir", cache, checked)


@nox.session
def agents(session: nox.Session) -> None:
    """Install Harbor and the services' SDKs, and check the agent lane against them."""
    _lane_types(session)
    module(session, "pytest", "--real", *sorted(Path("tests").glob("test_agent*.py")), *session.posargs)


def _lane_types(session: nox.Session) -> None:
    python, sources = Lane(WORKSPACE).obtain().python, sorted(Path("harness/agents/runtime").glob("*.py"))
    options = ["--follow-imports", "silent", "--cache-dir", ".mypy_cache/agents"]
    module(session, "mypy", "--python-executable", python, *options, *sources)


@nox.session
def lint(session: nox.Session) -> None:
    """ruff, import-linter, and each adapter language's own linter."""
    module(session, "ruff", "check", ".", "bench")
    module(session, "ruff", "format", "--check", ".", "bench")
    session.run(str(Path(sys.executable).with_name("lint-imports")), "--no-cache")
    for check in (_eslint, _vet, _rubocop, _clippy):
        check(session)


def _eslint(session: nox.Session) -> None:
    install = NpmInstall(WORKSPACE, ADAPTERS / "_lint", "eslint")
    install.obtain()
    config = shutil.copy(install.source / "eslint.config.mjs", install.modules.parent)
    session.run(str(install.modules / ".bin/eslint"), "--config", config, "adapters", env=tools_of("node"))


def _vet(session: nox.Session) -> None:
    tools = tools_of("go") | {"CGO_ENABLED": "0"}
    for manifest in sorted(ADAPTERS.glob("*/go.mod")):
        with session.chdir(manifest.parent):
            if unformatted := session.run("env", "gofmt", "-l", ".", env=tools, silent=True):
                session.error(f"Run gofmt -w on {unformatted}")
            session.run("env", "go", "vet", "-trimpath", "./...", env=tools)


def _clippy(session: nox.Session) -> None:
    for driver in drivers_of("rust"):
        tools = tools_of("rust") | {"CARGO_TARGET_DIR": str(AdapterBuild(WORKSPACE, driver).folder / "target")}
        with session.chdir(driver.folder):
            session.run("env", "cargo", "fmt", "--all", "--check", env=tools)
            packages = ["--package", "worker", "--package", "worker-loop"]
            session.run("env", "cargo", "clippy", "--locked", "--quiet", *packages, "--", "-Dwarnings", env=tools)


def _rubocop(session: nox.Session) -> None:
    if not shutil.which("rubocop"):
        if os.geteuid() or not shutil.which("apt-get"):
            session.error("The Ruby adapter is linted with RuboCop. Install it: gem install rubocop")
        session.run("apt-get", "-qq", "update", silent=True)
        install = ["apt-get", "-qq", "install", "--yes", "--no-install-recommends", "rubocop"]
        session.run(*install, env={"DEBIAN_FRONTEND": "noninteractive"}, silent=True)
    folders = [ADAPTERS / "_ruby", *(driver.folder for driver in drivers_of("ruby"))]
    session.run("rubocop", "--cache", "false", "--config", ADAPTERS / "_ruby/rubocop.yml", *folders)


def _toolchain_session(toolchain: str) -> None:
    def prove(session: nox.Session) -> None:
        names = [driver.name for driver in drivers_of(toolchain)]
        module(session, "doit", *(f"adapters:{name}" for name in names))
        module(session, "pytest", "--real", "tests/test_conformance.py", "-k", " or ".join(names), *session.posargs)

    prove.__doc__ = f"Build the {toolchain} adapters, and run the conformance suite on them."
    nox.session(name=toolchain)(prove)


for name in sorted({driver.toolchain for driver in drivers().values()}):
    _toolchain_session(name)


def _parity_session(environment: str) -> None:
    def compare(session: nox.Session) -> None:
        names = [
            name
            for name, kind in roster.KINDS.items()
            if kind.environment == environment and kind.browser in ("chromium", None)
        ]
        module(session, "harness", "parity", "--engines", ",".join(names or ["firefox"]), *session.posargs)

    compare.__doc__ = f"Install the parity lane's {environment} environment, and run the routines on its engines."
    nox.session(name=f"parity-{environment}")(compare)


for name in environments.PACKAGES:
    _parity_session(name)
