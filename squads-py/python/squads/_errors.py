"""The one exception that squads raises."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pathlib import Path

    from .types import ErrorCode, ErrorKind


class SquadsError(Exception):
    """What went wrong, where, and what to try."""

    __module__ = "squads"

    def __init__(
        self,
        message: str,
        kind: ErrorKind = "usage",
        path: Path | None = None,
        line: int | None = None,
        hint: str | None = None,
        code: ErrorCode | None = None,
        status: int | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.kind = kind
        self.path = path
        self.line = line
        self.hint = hint
        self.code = code
        self.status = status

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.path, self.line) if part)
        return (f"{place}: " if place else "") + self.message + (f"\n  hint: {self.hint}" if self.hint else "")


def from_json(text: str) -> SquadsError:
    """The native module raises what this returns."""
    return from_problem(json.loads(text))


def from_problem(problem: Mapping[str, Any]) -> SquadsError:
    """The `error` of a result, to be raised."""
    from pathlib import Path

    return SquadsError(**{**problem, "path": problem["path"] and Path(problem["path"])})
