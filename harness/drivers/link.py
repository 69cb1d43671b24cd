"""What the runner needs of any driver."""

from dataclasses import dataclass
from typing import Any, Protocol

MAX_MESSAGE_BYTES = 64 * 1024 * 1024


class OperationError(Exception):
    """The driver or the engine answered an operation with an error."""

    def __init__(self, message: str, code: object = None) -> None:
        super().__init__(message)
        self.code = code


class WorkerLost(Exception):
    """The worker died, or never became ready."""


@dataclass(frozen=True)
class Endpoint:
    http: str
    ws: str
    webdriver: str | None = None
    chromedriver: str | None = None
    operations: tuple[str, ...] = ()
    """What the task will ask for, since some drivers must be told at the start what a script needs."""


class Link(Protocol):
    """One driver, serving one attempt at a time."""

    async def connect(self, endpoint: Endpoint) -> Any:
        """Attach, open a clean page, and return the engine's identity."""

    async def perform(self, op: str, args: dict[str, Any]) -> Any: ...

    async def close(self) -> None:
        """Close what the attempt opened, and disconnect."""
