"""What differs from one language to the next: where a pin stands, and how an adapter is installed and started."""

import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from uv import find_uv_bin

from harness.build.toolchains import BuildError, Toolchain

Command = list[str | Path]


@dataclass(frozen=True)
class Ecosystem:
    """One folder's installation."""

    folder: Path
    toolchain: Toolchain

    manifest: ClassVar[str]
    pin_pattern: ClassVar[str]
    install_inputs: ClassVar[tuple[str, ...] | None] = None
    """The files that installing depends on. None for a compiled adapter, where every source counts."""
    compiled: ClassVar[str | None] = None

    @classmethod
    def pin(cls, source: Path, package: str) -> str:
        text = (source / cls.manifest).read_text()
        if found := re.search(cls.pin_pattern.replace("NAME", re.escape(package)), text, re.MULTILINE):
            return found[1]
        raise BuildError(f"{source.name}/{cls.manifest} does not pin {package} to one exact version.")

    def install(self) -> None:
        raise NotImplementedError

    def installed(self, package: str) -> str | None:
        """The version that the worker would load."""
        raise NotImplementedError

    def worker(self) -> Command:
        return [self.folder / str(self.compiled)]

    def environment(self) -> dict[str, str]:
        return {"PATH": self.toolchain.path}

    def run(self, *command: str | Path) -> str:
        shown = " ".join(Path(word).name if isinstance(word, Path) else word for word in command[:3])
        try:
            environment = os.environ | self.environment()
            done = subprocess.run(command, cwd=self.folder, env=environment, input="", capture_output=True, text=True)
        except OSError as error:
            raise BuildError(f"`{shown}` could not be started: {error.strerror}") from None
        if done.returncode:
            last_lines = (done.stderr.strip() or done.stdout.strip()).splitlines()[-12:]
            raise BuildError("\n".join([f"`{shown}` failed", *last_lines]))
        return done.stdout


class Node(Ecosystem):
    manifest = "package.json"
    pin_pattern = r'"NAME":\s*"(\d[^"]*)"'
    install_inputs = ("package.json", "package-lock.json")

    def install(self) -> None:
        self.run("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier")

    def installed(self, package: str) -> str | None:
        path = self.folder / "node_modules" / package / "package.json"
        return json.loads(path.read_text())["version"] if path.is_file() else None

    def worker(self) -> Command:
        return [self.toolchain.program, "../_node/worker.mjs", "adapter.mjs"]


class Python(Ecosystem):
    manifest = "requirements.in"
    pin_pattern = r"^NAME==(\S+)"
    install_inputs = ("requirements.in", "requirements.lock")

    def install(self) -> None:
        uv = Path(find_uv_bin())
        self.run(uv, "venv", "--clear", "--no-project", "--python", self.toolchain.program, ".venv")
        self.run(uv, "pip", "sync", "--require-hashes", "--compile-bytecode", "--python", ".venv", "requirements.lock")

    def installed(self, package: str) -> str | None:
        found = self.folder.glob(f".venv/lib/*/site-packages/{package.replace('-', '_')}-*.dist-info")
        return next((path.stem.partition("-")[2] for path in found if Path(self.worker()[0]).exists()), None)

    def worker(self) -> Command:
        return [self.folder / ".venv/bin/python", "../_python/worker.py", "adapter.py"]


class Go(Ecosystem):
    manifest = "go.mod"
    pin_pattern = r"\sNAME v(\S+)"
    compiled = ".build/worker"

    def install(self) -> None:
        self.run(self.toolchain.program, "build", "-trimpath", "-buildvcs=false", "-o", self.compiled, ".")

    def installed(self, package: str) -> str | None:
        if not (self.folder / self.compiled).is_file():
            return None
        modules = self.run(self.toolchain.program, "version", "-m", self.compiled)
        return found[1] if (found := re.search(rf"\s{re.escape(package)}\sv(\S+)", modules)) else None

    def environment(self) -> dict[str, str]:
        return super().environment() | {"CGO_ENABLED": "0", "GOWORK": "off"}


class Rust(Ecosystem):
    manifest = "Cargo.toml"
    pin_pattern = r'^NAME = .*?"=([^"]+)"'
    compiled = "target/debug/worker"

    def install(self) -> None:
        (self.folder / self.compiled).unlink(missing_ok=True)
        self.run(self.toolchain.program, "build", "--locked", "--quiet", "--target-dir", "target")

    def installed(self, package: str) -> str | None:
        found = re.search(rf'name = "{re.escape(package)}"\nversion = "(.+)"', (self.folder / "Cargo.lock").read_text())
        return found[1] if found and (self.folder / self.compiled).is_file() else None


class Ruby(Ecosystem):
    """With RUBYLIB set, the driver is loaded from there and Bundler is left out."""

    manifest = "Gemfile"
    pin_pattern = r'^gem "NAME", "(\d[^"]*)"'
    install_inputs = ("Gemfile",)

    def install(self) -> None:
        if "RUBYLIB" not in os.environ:
            self.run(self.toolchain.program, "-S", "bundle", "install", "--quiet")

    def installed(self, package: str) -> str | None:
        return self.run(*self._ruby(), f"-r{package}/version", "-e", f"print {package.capitalize()}::VERSION")

    def worker(self) -> Command:
        return [*self._ruby(), "../_ruby/worker.rb", "adapter.rb"]

    def environment(self) -> dict[str, str]:
        library = os.environ.get("RUBYLIB")
        return super().environment() | ({"RUBYLIB": library} if library else {"BUNDLE_PATH": ".bundle"})

    def _ruby(self) -> Command:
        return [self.toolchain.program, *([] if "RUBYLIB" in os.environ else ["-rbundler/setup"])]


ECOSYSTEMS: dict[str, type[Ecosystem]] = {"node": Node, "python": Python, "go": Go, "rust": Rust, "ruby": Ruby}
