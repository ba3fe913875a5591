"""The front of the package."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from . import _native
from ._agent import without_functions
from ._command import command
from ._context import Context, Layer
from ._flow import Entrance
from ._methods import McpServerConfig, Methods, Options
from ._records import dump, load
from ._tools import Tool
from .types import Agent, Initialised

if TYPE_CHECKING:
    from pathlib import Path

    from typing_extensions import Unpack


class Workspace(Methods):
    """A folder of squads. It sees edits to their files as they happen, and threads can share it.

    Args:
        folder: The workspace's root, or a folder inside it.
        agents: Agents besides those of the files. With any, `folder` is the root, and may be empty or missing.
        mcp_servers: MCP servers by name, each written as in `.mcp.json`. An agent gets only those that it names.
        memory: The memory of every prompt, operation and run that does not choose its own, as in `RunOptions`.
        settings: Settings to use in place of `.squads/config.yml`, with the same keys.
        env: Variables to use in place of this process's own.
        user: The person whose keys and tool logins are used, in place of the process's and the workspace's.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str] = ".",
        *,
        agents: Iterable[Agent] = (),
        mcp_servers: Mapping[str, McpServerConfig] | None = None,
        memory: str | bool | None = None,
        settings: Mapping[str, Any] | None = None,
        env: Mapping[str, str] | None = None,
        user: str | None = None,
    ) -> None:
        given, self._tools = without_functions(agents)
        options = {"agents": given, "memory": memory, "settings": settings, "env": env, "user": user}
        self._options = dump({**options, "mcp_servers": dict(mcp_servers or {})})
        self._native = _native.Workspace(folder, self._options, command())

    @staticmethod
    def init(
        folder: str | os.PathLike[str] = ".", *, provider: str | None = None, template: str | None = None
    ) -> Initialised:
        """Writes the files of a template into `folder`, by default four starter squads. No file is replaced."""
        options = dump({"provider": provider, "template": template})
        written: Initialised = load(Initialised, json.loads(_native.init(folder, options)))
        return written

    @property
    def root(self) -> Path:
        """The folder that holds `.agents`."""
        return self._native.root

    def compile(
        self,
        agent: str,
        *,
        max_tokens: int | None = None,
        model: str | None = None,
        provider: str | None = None,
        task: str | None = None,
        workdir: str | os.PathLike[str] | None = None,
        layers: Sequence[Layer] = (),
    ) -> Context:
        """The prompt that an agent would get if it ran now.

        Args:
            agent: The agent, as `squad/agent`.
            max_tokens: The limit for the whole prompt. Without it, the agent's role and its model's window decide.
            model: The model to count for, as an id or a tier.
            provider: The provider, which decides what model a tier means.
            task: What the agent is to do.
            workdir: The folder that the agent works in, relative to the workspace's root.
            layers: More text. One named after a layer of the receipt joins it, and any other ranks with `handoff`.
        """
        return Context(self._native.compile(agent, (max_tokens, model, provider, task, workdir, layers)))

    def flow(self, id: str, **options: Unpack[Options]) -> Entrance:
        """A block of your own code whose steps and effects survive a crash. Use it with `with` or `async with`.

        Args:
            id: Its name. Entering it again resumes it: what is on record is not done again.
            options: Those of a run, for all its steps. The `budget` is that of the whole.
        """
        return Entrance(self, {**options, "id": id})

    def __repr__(self) -> str:
        return f"Workspace({str(self.root)!r})"

    def __getstate__(self) -> tuple[Path, str, list[Tool]]:
        """Another process opens the same folder with the same options."""
        return self.root, self._options, self._tools

    def __setstate__(self, state: tuple[Path, str, list[Tool]]) -> None:
        root, self._options, self._tools = state
        self._native = _native.Workspace(root, self._options, command())
