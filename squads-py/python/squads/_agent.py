"""Agents that are defined in code."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from . import types
from ._errors import SquadsError
from ._tools import Tool


class Agent(types.Agent):
    """An agent for `Workspace(agents=...)`. It has no built-in tool and no memory unless it is given them.

    Args:
        address: `squad/agent`. Agents with the same squad form it.
        instructions: What it is told in every prompt.
        tools: Functions, and the names of built-in tools such as `Read`. It gets those of a run too.
        mcp_servers: The names of the MCP servers whose tools it gets.
        model: A model's id, or a tier.
        role: Its part in a run of its squad. The default is `worker`.
        description: What it is for, which its lead is told.
        memory: Whether it has the team's memory where a run names no other.
        fields: Any other field of `squads.types.Agent`, such as `max_turns` or `temperature`.
    """

    __module__ = "squads"

    def __init__(
        self,
        address: str,
        instructions: str,
        *,
        tools: Sequence[str | Callable[..., Any]] = (),
        mcp_servers: Sequence[str] = (),
        model: str | None = None,
        role: types.Role = "worker",
        description: str | None = None,
        memory: bool = False,
        **fields: Any,
    ) -> None:
        if isinstance(tools, str) or callable(tools):
            raise SquadsError("`tools` is a list", hint="put it in brackets")
        if isinstance(mcp_servers, str):
            raise SquadsError("`mcp_servers` is a list", hint="put it in brackets")
        squad, _, name = address.rpartition("/")
        super().__init__(id=name, squad=squad, body=instructions, tools=list(tools), **fields)
        self.update(model=model, role=role, description=description, memory=memory, mcp_servers=list(mcp_servers))


def without_functions(agents: Iterable[types.Agent]) -> tuple[list[dict[str, Any]], list[Tool]]:
    """The agents with names in place of their functions, and those functions."""
    tools: list[Tool] = []

    def name_of(listed: str | Callable[..., Any]) -> str:
        if isinstance(listed, str):
            return listed
        tool = Tool(listed)
        if tool not in tools:
            tools.append(tool)
        return tool.name

    return [{**it, "tools": list(map(name_of, it["tools"]))} if it.get("tools") else it for it in agents], tools
