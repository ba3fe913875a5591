"""A batch as its caller gets it: a list of rows, and a line that shows how far it has come."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from typing import Any, Generic, TypeAlias

from . import types
from ._errors import SquadsError, from_problem
from ._records import Value
from ._run import Run

#: A function that gets each `progress` event, or whether to show a line. A terminal or a notebook does by default.
Progress: TypeAlias = Callable[[types.ProgressEvent], object] | bool | None

_REDRAW_SECONDS = 0.1


class Rows(list[types.Row[Value]], Generic[Value]):
    """A row for each task, in their order. `pandas.DataFrame(rows)` takes them as they are."""

    id: str
    """The batch's run."""
    status: types.RunStatus
    """`done` if every row is."""
    error: types.Problem | None
    """Why the batch is not done."""
    cost: float | None
    """What all rows cost, in dollars. `None` if a model's price is unknown."""


def rows_of(run: Run[Any, Value], progress: Progress) -> Rows[Value]:
    with run, _Reporter(progress) as reporter:
        for event in run:
            reporter.hear(event)
    return _rows(run.wait())


async def rows_async(run: Run[Any, Value], progress: Progress) -> Rows[Value]:
    with run, _Reporter(progress) as reporter:
        async for event in run:
            reporter.hear(event)
    return _rows(run.wait())


def _rows(result: types.RunResult[Any, Value]) -> Rows[Value]:
    if result.details is None:
        raise from_problem(result.error) if result.error else SquadsError("the batch has no rows", "failed")
    rows: Rows[Value] = Rows(result.details.rows)
    rows.id, rows.status, rows.error, rows.cost = result.id, result.status, result.error, result.cost
    return rows


class _Reporter:
    def __init__(self, progress: Progress) -> None:
        is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._progress = is_watched if progress is None else progress
        self._line, self._drawn_at = "", 0.0

    def hear(self, event: types.Event) -> None:
        if event.type == "progress" and callable(self._progress):
            self._progress(event)
        elif event.type == "progress" and self._progress:
            self._line = event.text
            if time.monotonic() - self._drawn_at > _REDRAW_SECONDS:
                self._draw("")

    def _draw(self, end: str) -> None:
        self._drawn_at = time.monotonic()
        print(f"\r{self._line}", end=end, file=sys.stderr, flush=True)

    def __enter__(self) -> _Reporter:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._line:
            self._draw("\n")
