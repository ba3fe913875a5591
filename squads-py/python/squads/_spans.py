"""Gives a run's spans to the program's own OpenTelemetry. The core decides all that they say."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from typing import Any

from . import _native


class Spans:
    """Those of one run, under the span that is current where this is made."""

    def __init__(self, tracer: Any) -> None:
        self._trace, self._context = sys.modules["opentelemetry.trace"], sys.modules["opentelemetry.context"]
        self._tracer, self._caller = tracer, self._context.get_current()
        self._open: dict[int, Any] = {}

    @classmethod
    def if_wanted(cls) -> Spans | None:
        """A program that has set a tracer provider has imported the API, so nothing is imported here."""
        trace = sys.modules.get("opentelemetry.trace")
        # Another thread may be in the middle of that import.
        if trace is None or not hasattr(trace, "get_tracer_provider"):
            return None
        provider = trace.get_tracer_provider()
        if isinstance(provider, (trace.ProxyTracerProvider, trace.NoOpTracerProvider)):
            return None
        return cls(provider.get_tracer("squads", _native.VERSION))

    def take(self, news: Mapping[str, Any]) -> None:
        """A sampler or a processor that raises costs a span, and not the run."""
        try:
            (self._start if news["type"] == "started" else self._end)(news)
        except Exception:
            import logging

            logging.getLogger("squads").exception("a span was lost")

    def enter(self, span: int | None) -> None:
        """Makes it the current span, in a copy of the context variables that is thrown away afterwards."""
        self._context.attach(self._context_of(span))

    def enter_run(self) -> Callable[[], None]:
        """Makes that of the run itself the current span, until what this gives is called."""
        token = self._context.attach(self._context_of(next(iter(self._open), None)))
        return lambda: self._context.detach(token)

    def _context_of(self, span: int | None) -> Any:
        return self._trace.set_span_in_context(self._open[span], self._caller) if span in self._open else self._caller

    def _start(self, news: Mapping[str, Any]) -> None:
        self._open[news["id"]] = self._tracer.start_span(
            news["name"],
            context=self._context_of(news["parent"]),
            kind=self._trace.SpanKind[news["kind"].upper()],
            attributes=news["attributes"],
            start_time=news["time"] * 1000,
        )

    def _end(self, news: Mapping[str, Any]) -> None:
        if (span := self._open.pop(news["id"], None)) is not None:
            span.set_attributes(news["attributes"])
            if news["error"] is not None:
                span.set_status(self._trace.Status(self._trace.StatusCode.ERROR, news["error"]))
            span.end(news["time"] * 1000)
