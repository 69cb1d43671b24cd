"""Where things live: the data that ships with the package, and the directory that a user works in."""

import re
from dataclasses import dataclass
from pathlib import Path

from harness.errors import UsageError

PACKAGE = Path(__file__).resolve().parent
DATA = PACKAGE / "data" if (PACKAGE / "data").is_dir() else PACKAGE.parent
"""Holds `tasks/`, `fixtures/` and `adapters/`: inside the package in a wheel, beside it in a checkout."""


def plain_name(what: str, name: str) -> str:
    """Refuse a name that could not safely be a directory's."""
    if not re.fullmatch(r"\w[\w.+@=-]{0,99}", name):
        raise UsageError(
            f"{what} {name!r} is not a plain name. Use up to 100 letters, digits and . _ - + @ =, "
            "starting with a letter or digit."
        )
    return name


@dataclass(frozen=True)
class Workspace:
    root: Path

    @property
    def artifacts(self) -> Path:
        return self.root / "build_artifacts"

    @property
    def runs(self) -> Path:
        return self.root / "runs"

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    def sources(self, folder: str) -> list[Path]:
        """The built-in `folder`, then the user's own."""
        return [path for path in dict.fromkeys([DATA / folder, self.root / folder]) if path.is_dir()]

    def show(self, path: Path) -> str:
        for root in (self.root, DATA):
            if path.is_relative_to(root):
                return str(path.relative_to(root))
        return str(path)

    def without_paths(self, text: str) -> str:
        for path, label in ((self.root, "<workspace>"), (DATA, "<package>"), (Path.home(), "<home>")):
            if len(path.parts) > 1:
                text = text.replace(f"{path}/", f"{label}/")
        return text

    def portable(self, argument: str) -> str:
        """A command-line argument with no host path in it."""
        if argument == str(self.root):
            return "<workspace>"
        return re.sub(r"(^|=)/(?:[^/]+/)*", r"\1<host>/", self.without_paths(argument))
