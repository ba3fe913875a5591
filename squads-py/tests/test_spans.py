import asyncio
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

import squads

HELPER = "shop/helper"
CALLING = {"tool_calls": [{"id": "c1", "name": "look_up", "arguments": {"order": "A7"}}]}


class Traced:
    def __init__(self) -> None:
        self.exporter, self.provider = InMemorySpanExporter(), TracerProvider()
        self.provider.add_span_processor(SimpleSpanProcessor(self.exporter))
        self.tracer = self.provider.get_tracer("shop")

    @property
    def spans(self) -> tuple[ReadableSpan, ...]:
        return self.exporter.get_finished_spans()

    def tree(self) -> list[tuple[str, str | None]]:
        """Each span's name and its parent's, in the order in which they ended."""
        names = {span.context.span_id: span.name for span in self.spans}
        return [(span.name, span.parent and names[span.parent.span_id]) for span in self.spans]

    def column(self, attribute: str) -> list[Any]:
        return [span.attributes.get(attribute) for span in self.spans if span.instrumentation_scope.name == "squads"]


@pytest.fixture
def traced(monkeypatch: pytest.MonkeyPatch) -> Iterator[Traced]:
    traced = Traced()
    # A process can set its provider only once.
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: traced.provider)
    yield traced
    traced.provider.shutdown()


def shop(folder: Path, **env: str) -> squads.Workspace:
    return squads.Workspace(folder, agents=[squads.Agent(HELPER, "You help shoppers.", model="gpt-4o")], env=env)


@pytest.mark.parametrize("is_async", [False, True])
def test_a_run_is_under_its_callers_span_and_over_those_of_its_functions(
    tmp_path: Path, traced: Traced, is_async: bool
) -> None:
    def model(request: squads.Request) -> Any:
        with traced.tracer.start_as_current_span("POST"):
            return "In Lyon." if len(request.messages) > 1 else CALLING

    def blocking(order: str) -> str:
        with traced.tracer.start_as_current_span("SELECT"):
            return "Lyon"

    async def awaiting(order: str) -> str:
        await asyncio.sleep(0)
        return blocking(order)

    look_up = awaiting if is_async else blocking
    look_up.__name__ = "look_up"

    async def serve() -> squads.RunResult:
        with traced.tracer.start_as_current_span("request"):
            options: Any = {"provider": model, "tools": [look_up], "metadata": {"ticket": "7"}}
            run = shop(tmp_path).start_run(HELPER, task="Where is A7?", **options)
            return await run if is_async else run.wait()

    result = asyncio.run(serve())
    run, step, chat = f"invoke_workflow {HELPER}", f"invoke_agent {HELPER}", "chat gpt-4o"
    call, tool = [("POST", chat), (chat, step)], [("SELECT", "execute_tool look_up"), ("execute_tool look_up", step)]
    assert traced.tree() == [*call, *tool, *call, (step, run), (run, "request"), ("request", None)]
    by_id = {span.context.span_id: span for span in traced.spans}
    for span in traced.spans[:-1]:
        parent = by_id[span.parent.span_id]
        assert parent.start_time - 1000 <= span.start_time <= span.end_time <= parent.end_time + 1000
    assert traced.spans[1].kind == trace.SpanKind.CLIENT
    assert traced.column("gen_ai.response.finish_reasons") == [("tool_call",), None, ("stop",), None, None]
    assert traced.column("squads.metadata.ticket") == ["7"] * 5
    assert traced.column("squads.cost")[-1] == result.cost
    assert all(word not in span.to_json() for span in traced.spans for word in ["Where is", "Lyon", "shoppers"])


def test_every_name_is_one_of_the_conventions_and_content_can_be_asked_for(tmp_path: Path, traced: Traced) -> None:
    def look_up(order: str) -> str:
        return "Lyon"

    ws = shop(tmp_path, OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT="SPAN_ONLY")
    model = squads.Scripted({HELPER: [CALLING, '{"at": "Lyon"}']})
    ws.run(HELPER, task="Where?", provider=model, tools=[look_up], temperature=0.5, output_schema={"type": "object"})
    assert traced.column("gen_ai.tool.call.result") == [None, "Lyon", None, None, None]
    used = {name for span in traced.spans for name in span.attributes if not name.startswith("squads.")}
    assert len(used) == 21
    assert used <= {value for name, value in vars(gen_ai_attributes).items() if name.startswith("GEN_AI_")}


def test_a_retry_and_an_exception_show_without_their_words(tmp_path: Path, traced: Traced) -> None:
    faults = [KeyError("PRIVATE"), squads.Retry("PRIVATE", after=0)]

    def model(request: squads.Request) -> str:
        raise faults.pop()

    with pytest.raises(KeyError):
        shop(tmp_path).run(HELPER, task="Help.", provider=model)
    assert traced.column("squads.attempt") == [1, 2, None, None]
    assert [span.status.status_code for span in traced.spans] == [trace.StatusCode.ERROR] * 4
    assert all("PRIVATE" not in span.to_json() for span in traced.spans)


def test_every_span_ends_on_a_cancel_and_on_a_time_out(tmp_path: Path, traced: Traced) -> None:
    has_begun = threading.Event()

    async def model(request: squads.Request) -> str:
        has_begun.set()
        return await asyncio.Future()

    with shop(tmp_path).start_run(HELPER, task="Help.", provider=model):
        has_begun.wait()
    assert traced.column("error.type") == ["cancelled"] * 3
    traced.exporter.clear()
    shop(tmp_path).run(HELPER, task="Help.", provider=model, timeout_seconds=0.05)
    assert traced.column("error.type") == ["timed_out"] * 3


def test_a_processor_that_raises_does_not_end_the_run(tmp_path: Path, traced: Traced) -> None:
    class Broken(SpanProcessor):
        def on_start(self, span: object, parent_context: object = None) -> None:
            raise RuntimeError("broken")

    traced.provider.add_span_processor(Broken())
    assert shop(tmp_path).run(HELPER, task="Help.", provider=squads.Scripted(otherwise="Here.")).output == "Here."


def test_the_api_is_not_imported_and_a_provider_that_is_set_later_is_found(tmp_path: Path) -> None:
    program = """
import sys, squads
ws = squads.Workspace(".", agents=[squads.Agent("shop/helper", "You help.")])
run = lambda: ws.run("shop/helper", task="Help.", provider=squads.Scripted(otherwise="Here."))
run()
assert "opentelemetry" not in sys.modules
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, export
run()
provider = TracerProvider()
provider.add_span_processor(export.SimpleSpanProcessor(export.ConsoleSpanExporter(formatter=lambda it: it.name[:4])))
trace.set_tracer_provider(provider)
run()
"""
    ran = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert ran.stdout == "chatinvoinvo"


def test_runs_are_found_by_their_metadata_and_pruned(tmp_path: Path) -> None:
    ws, model = shop(tmp_path), squads.Scripted(otherwise="Here.")
    first = ws.run(HELPER, task="First.", provider=model, metadata={"ticket": "7"})
    ws.run(HELPER, task="Second.", provider=model)
    assert [(row.id, row.task) for row in ws.runs(metadata={"ticket": "7"}).runs] == [(first.id, "First.")]
    assert (ws.prune("30d").deleted, len(ws.prune("0s").deleted), ws.runs().runs) == ([], 2, [])


def test_a_flow_is_over_its_steps_and_its_body(tmp_path: Path, traced: Traced) -> None:
    with shop(tmp_path).flow("f", provider=lambda request: "Yes.") as flow, traced.tracer.start_as_current_span("body"):
        cost = flow.step("ask", HELPER, task="Well?").cost
    step, whole = f"invoke_workflow {HELPER}", "invoke_workflow flow"
    assert traced.tree()[1:] == [(f"invoke_agent {HELPER}", step), (step, "body"), ("body", whole), (whole, None)]
    assert traced.column("squads.cost") == [cost] * 4
    assert not trace.get_current_span().is_recording()
