"""What the users of every Python driver write in the same way."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

PATIENCE_SECONDS = 300
POLL_SECONDS = 0.01
POPUP_LOADED = "location.href !== 'about:blank' && document.readyState === 'complete'"


def showing(text: str) -> str:
    """An XPath for the innermost elements that show exactly `text`."""
    shows = f'normalize-space() = "{text}"' if "'" in text else f"normalize-space() = '{text}'"
    return f"//body//*[{shows} and not(*[{shows}])]"


async def then[T](answer: Awaitable[T], use: Callable[[T], Any]) -> Any:
    """Lets a lambda, which cannot await, go on from an answer."""
    result = use(await answer)
    return await result if isinstance(result, Awaitable) else result


async def until[T](condition: Callable[[], Awaitable[T]]) -> T:
    while not (value := await condition()):
        await asyncio.sleep(POLL_SECONDS)
    return value
