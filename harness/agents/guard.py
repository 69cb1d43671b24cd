"""What keeps a toolset that runs on the host from running code there or reading its files."""

from collections.abc import Mapping, Sequence
from typing import Any

from harness.agents.declarations import Toolset


def refusal(toolset: Toolset, site: str | None, tool: str, arguments: Mapping[str, Any]) -> str | None:
    """Why a call is not passed on. A browser on this machine has a `site`, and may open nothing else."""
    if tool not in toolset.tools:
        return f"There is no tool {tool}."
    if extra := sorted(arguments.keys() - toolset.tools[tool]):
        return f"{tool} does not take {', '.join(extra)}."
    # By its very start, since parsers disagree on the host of an odd address.
    starts = (f"{site}/",) if site else ("http://", "https://")
    if (url := arguments.get("url")) is not None and not (isinstance(url, str) and f"{url}/".startswith(starts)):
        return f"The url must start with {' or '.join(starts)}"
    return None


def narrowed(schema: Mapping[str, Any], allowed: list[str]) -> dict[str, Any]:
    """A tool's schema without the arguments that would be refused."""
    return {
        **schema,
        "properties": {name: own for name, own in schema.get("properties", {}).items() if name in allowed},
        "required": [name for name in schema.get("required", []) if name in allowed],
    }


def used_on(toolset: Toolset, browser_id: str, calls: Sequence[tuple[str, Mapping[str, Any]]]) -> bool:
    """Whether the agent drove the trial's browser with the toolset, and no other browser."""
    # Agents put the server's name before a tool's, each in its own way.
    driving = [given for tool, given in calls if tool.replace(".", "__").rpartition("__")[2] in toolset.tools]
    if not toolset.build:
        return bool(driving)
    return {str(given.get(toolset.build.browser_argument)) for given in driving} == {browser_id}
