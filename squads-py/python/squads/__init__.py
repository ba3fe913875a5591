"""Runs teams of AI agents from a folder of Markdown files."""

from . import types
from ._agent import Agent
from ._context import Context, Layer, count_tokens, fit
from ._errors import SquadsError
from ._flow import AsyncFlow, Flow
from ._messages import FittedMessages, fit_messages
from ._methods import McpServerConfig, RunOptions
from ._native import VERSION as __version__
from ._provider import Provider, Retry, Scripted
from ._rows import Rows
from ._run import Run
from ._schemas import ToolError
from ._tools import ToolContext, tool
from ._workspace import Workspace
from .types import Event, Message, Reply, Request, RunResult

__all__ = [
    "Agent",
    "AsyncFlow",
    "Context",
    "Event",
    "FittedMessages",
    "Flow",
    "Layer",
    "McpServerConfig",
    "Message",
    "Provider",
    "Reply",
    "Request",
    "Retry",
    "Rows",
    "Run",
    "RunOptions",
    "RunResult",
    "Scripted",
    "SquadsError",
    "ToolContext",
    "ToolError",
    "Workspace",
    "__version__",
    "count_tokens",
    "fit",
    "fit_messages",
    "tool",
    "types",
]
