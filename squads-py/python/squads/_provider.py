"""Providers written in Python."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from ._errors import SquadsError
from ._records import dump
from .types import Request

Said: TypeAlias = str | Mapping[str, Any]
Replied: TypeAlias = Said | Iterator[Said] | AsyncIterator[Said]
Provider: TypeAlias = Callable[[Request], Replied | Awaitable[Replied]]


class Retry(Exception):
    """Raise this in a provider for a fault that may pass, such as a rate limit. The call is made again.

    Args:
        message: What went wrong.
        after: The seconds that the service asks you to wait. Without it, the wait doubles from about a second.
    """

    __module__ = "squads"

    def __init__(self, message: str, after: float | None = None) -> None:
        super().__init__(message)
        self.after = after


def ask(provider: Provider, request: Request, wait: Callable[[Any], Any], stream: Callable[[str], bool]) -> str:
    """Makes one call, and gives its answer as JSON. `stream` passes text on, and says whether more is wanted."""
    pieces: list[str] = []
    rest: dict[str, Any] = {}

    def take(piece: Said) -> bool:
        if isinstance(piece, Mapping):
            rest.update(piece)
            return True
        is_wanted = stream(dump(piece))
        pieces.append(piece)
        return is_wanted

    async def take_all(streamed: AsyncIterator[Said]) -> None:
        async for piece in streamed:
            take(piece)

    try:
        reply = wait(provider(request))
        if isinstance(reply, AsyncIterator):
            wait(take_all(reply))
        elif isinstance(reply, Iterator):
            all(map(take, reply))
        else:
            return _replying(reply)
    except Retry as retry:
        after = None if retry.after is None else float(retry.after)
        return json.dumps({"retry": {"message": str(retry), "after": after}})
    return _replying({"text": "".join(pieces), **rest})


def _replying(reply: object) -> str:
    return f'{{"reply": {dump(reply)}}}'


class Scripted:
    """A provider for tests. It costs nothing, and keeps the `requests` that it gets.

    Args:
        replies: The replies of each `squad/agent`, in order.
        otherwise: The reply when an agent has none left. Without it, such a call raises.
    """

    free = True

    def __init__(self, replies: Mapping[str, Sequence[Said]] | None = None, *, otherwise: Said | None = None) -> None:
        self.requests: list[Request] = []
        self._replies = {
            agent: iter([lines] if isinstance(lines, str) else lines) for agent, lines in (replies or {}).items()
        }
        self._otherwise = otherwise

    def __call__(self, request: Request) -> Said:
        self.requests.append(request)
        reply = next(self._replies.get(request.agent, iter(())), self._otherwise)
        if reply is None:
            raise SquadsError(f"the script has no reply for {request.agent}")
        return reply
