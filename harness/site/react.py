"""React as one classic script. Its makers ship only CommonJS files, which a page cannot load without a bundler."""

import functools
from pathlib import Path

_FILES = {
    "react": "react/cjs/react.production.js",
    "scheduler": "scheduler/cjs/scheduler.production.js",
    "react-dom": "react-dom/cjs/react-dom.production.js",
    "react-dom/client": "react-dom/cjs/react-dom-client.production.js",
}
"""In the order in which they need each other."""
PACKAGES = frozenset(path.partition("/")[0] for path in _FILES.values())


@functools.cache
def script(packages: Path) -> str:
    """Defines the globals `React` and `ReactDOM`."""
    modules = "".join(
        f'(function (exports) {{\n{(packages / path).read_text("utf-8")}\n}})(modules["{name}"] = {{}});\n'
        for name, path in _FILES.items()
    )
    return f"""(function () {{
const modules = {{}}, require = (name) => modules[name];
{modules}
self.React = require("react");
self.ReactDOM = Object.assign(require("react-dom"), require("react-dom/client"));
}})();
"""
