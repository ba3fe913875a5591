"""Providers written in Python."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypeAlias

from ._errors import SquadsError
from .types import Request

Reply: TypeAlias = str | Mapping[str, Any]
Provider: TypeAlias = Callable[[Request], Reply | Awaitable[Reply]]


class Scripted:
    """A provider for tests. It costs nothing, and keeps the `requests` that it gets.

    Args:
        replies: The replies of each `squad/agent`, in order.
        otherwise: The reply when an agent has none left. Without it, such a call raises.
    """

    free = True

    def __init__(self, replies: Mapping[str, Sequence[Reply]] | None = None, *, otherwise: Reply | None = None) -> None:
        self.requests: list[Request] = []
        self._replies = {
            agent: iter([lines] if isinstance(lines, str) else lines) for agent, lines in (replies or {}).items()
        }
        self._otherwise = otherwise

    def __call__(self, request: Request) -> Reply:
        self.requests.append(request)
        reply = next(self._replies.get(request.agent, iter(())), self._otherwise)
        if reply is None:
            raise SquadsError(f"the script has no reply for {request.agent}")
        return reply
