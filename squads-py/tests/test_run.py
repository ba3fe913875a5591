import asyncio
import contextvars
import os
import subprocess
import threading
from pathlib import Path

import pytest

import squads

ANALYST = "research/analyst"
PATIENCE = 30


async def async_provider(request):
    await asyncio.sleep(0)
    return f"I am {request.agent}."


def test_a_function_answers_and_is_priced_by_the_model(ws):
    requests = []

    def provider(request):
        requests.append(request)
        return "Prices fell."

    run = ws.run(ANALYST, task="Scan prices", budget="$1", model="gpt-4o", provider=provider)
    assert (run.status, run.output) == ("done", "Prices fell.") and 0 < run.cost < 1
    [request] = requests
    assert {"system", "messages", "model", "max_output_tokens", "tools"} <= request.keys()
    assert request.model == request["model"] == "gpt-4o"
    assert "Scan prices" in request.messages[0].content == request["messages"][0]["content"]


def test_a_mapping_gives_the_usage(ws):
    reply = {"text": "Fine.", "usage": {"input_tokens": 1000, "output_tokens": 100}}
    assert ws.run(ANALYST, model="gpt-4o", provider=lambda request: reply).cost == pytest.approx(0.0035)


@pytest.mark.parametrize("reply", [None, 7, object(), {"txt": "Hi."}, {"text": "Hi.", "usage": {"prompt_tokens": 9}}])
def test_a_reply_of_another_shape_raises(ws, reply):
    with pytest.raises(squads.SquadsError):
        ws.run(ANALYST, provider=lambda request: reply)


def test_a_run_on_a_branch_commits_there_and_leaves_the_checkout_alone(tmp_path: Path) -> None:
    def git(*arguments: str) -> str:
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@t", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    squads.Workspace.init(tmp_path)
    git("init", "-q")
    git("commit", "-q", "--allow-empty", "-m", "Start")
    write = {"id": "1", "name": "file_write", "arguments": {"path": "prices.md", "content": "Lower."}}
    model = squads.Scripted({ANALYST: [{"tool_calls": [write]}]}, otherwise="Done.")
    ws = squads.Workspace(tmp_path, env={"PATH": os.environ["PATH"]})
    run = ws.run(ANALYST, task="Note the prices", provider=model, branch=True)
    assert git("show", f"{run.branch}:prices.md") == "Lower." and not (tmp_path / "prices.md").exists()


def test_a_shell_line_runs_in_the_sandbox(tmp_path):
    squads.Workspace.init(tmp_path)
    (tmp_path / ".env").write_text("NOTE=planted\n")
    line = {"id": "1", "name": "shell", "arguments": {"command": "cat .env | rev; echo $((6 * 7)); touch made"}}
    model = squads.Scripted({ANALYST: [{"tool_calls": [line]}]}, otherwise="Done.")
    squads.Workspace(tmp_path, env={"PATH": "/usr/bin:/bin"}).run(ANALYST, provider=model)
    told = model.requests[-1].messages[-1].content
    assert "42" in told and "Read-only" in told and "detnalp" not in told


def test_memory_changes_only_if_the_run_remembers(ws):
    model = squads.Scripted(otherwise="Fine.\n\n## MEMORY\nThe rival is Acme.")
    assert ws.run(ANALYST, provider=model, remember=False).cost == 0
    assert "Acme" not in ws.diff(ANALYST).diff
    ws.run(ANALYST, provider=model)
    assert "The rival is Acme." in ws.diff(ANALYST).diff
    assert len(model.requests) == 2


def test_a_run_that_fails_returns_and_one_that_cannot_start_raises(ws):
    assert ws.run(ANALYST, provider=lambda request: "").status == "failed"
    stopped = ws.run(ANALYST, provider=lambda request: "Fine.", budget="0usd")
    assert (stopped.status, stopped.error.kind) == ("stopped", "budget")
    with pytest.raises(squads.SquadsError, match="nobody"):
        ws.run("research/nobody", provider=async_provider)


@pytest.mark.parametrize("exception", [KeyError("mine"), TimeoutError("mine"), SystemExit(3)])
@pytest.mark.parametrize("is_async", [False, True])
def test_a_providers_exception_arrives_as_itself_and_the_run_can_be_resumed(ws, exception, is_async):
    def raises(request):
        raise exception

    async def raises_later(request):
        raise exception

    with pytest.raises(type(exception)) as caught:
        ws.run(ANALYST, provider=raises_later if is_async else raises)
    assert caught.value is exception
    assert ws.resume(caught.value.squads_run, provider=async_provider).status == "done"


def test_a_watch_outlives_an_exception_and_can_still_be_cancelled(ws):
    def provider(request):
        if request.agent == ANALYST:
            raise KeyError("mine")
        return "Fine."

    ws.mail_send(ANALYST, "First")
    run = ws.start_watch(provider=provider)
    for event in run:
        if event.type == "run_finished" and event.result.status == "done":
            run.cancel()
        elif event.type == "run_finished":
            ws.mail_send("product/planner", "Second")
    assert run.wait().status == "cancelled"


def test_events_come_in_order_as_classes(ws):
    run = ws.start_run(ANALYST, provider=squads.Scripted({ANALYST: ["Fine."]}))
    events = [event for event in run if event.type != "notice"]
    assert [event.type for event in events] == ["run_started", "step_started", "text", "step_finished", "run_finished"]
    assert isinstance(events[2], squads.types.TextEvent) and events[2].text == "Fine."
    assert events[-1].result == run.wait()


def test_a_run_goes_on_with_nobody_listening_and_a_with_block_cancels_it(ws):
    called, released = threading.Event(), threading.Event()
    with ws.start_run(ANALYST, provider=lambda request: called.set() or released.wait()) as run:
        assert called.wait(PATIENCE)
        with pytest.raises(squads.SquadsError, match="open question"):
            run.reply("unasked", "yes")
    released.set()
    assert run.wait().status == "cancelled"


def test_a_call_that_hangs_is_timed_out(ws):
    run = ws.run(ANALYST, provider=lambda request: asyncio.sleep(PATIENCE), timeout_seconds=0.05)
    assert run.status == "failed" and "no answer within" in run.error.message


def test_an_async_run_calls_its_provider_on_the_callers_loop_and_context(ws):
    user = contextvars.ContextVar("user")

    async def main():
        loop = asyncio.get_running_loop()
        user.set("Ada")

        async def provider(request):
            return f"{user.get()} {asyncio.get_running_loop() is loop}"

        return await asyncio.gather(*(ws.run_async(agent, provider=provider) for agent in [ANALYST, "product/lead"]))

    assert [run.output for run in asyncio.run(main())] == ["Ada True"] * 2


def test_a_blocking_run_works_inside_a_running_loop(ws):
    async def cell():
        return ws.run(ANALYST, provider=async_provider)

    assert asyncio.run(cell()).output == "I am research/analyst."


def test_cancelling_the_task_cancels_the_run_and_its_provider(ws):
    async def main():
        called, stopped = asyncio.Event(), asyncio.Event()

        async def provider(request):
            called.set()
            try:
                await asyncio.sleep(PATIENCE)
            finally:
                stopped.set()

        task = asyncio.create_task(ws.run_async(ANALYST, provider=provider))
        await called.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        await asyncio.wait_for(stopped.wait(), PATIENCE / 2)

    asyncio.run(main())
    assert ws.runs().runs[0].status == "cancelled"


def test_details_are_typed_by_the_flow(ws):
    details = ws.run("research/analyst", provider=squads.Scripted(otherwise="Half.\n\n## STATUS: CONTINUE")).details
    assert (type(details), details.continues) == (squads.types.RunDetails, True)


@pytest.mark.parametrize("is_async", [False, True])
def test_a_provider_streams_and_asks_for_a_retry(ws, is_async):
    heard, tries = threading.Event(), iter([squads.Retry("busy", after=0), None])

    def pieces(request):
        if fault := next(tries):
            raise fault
        yield "Prices"
        assert heard.wait(PATIENCE)
        yield from [" fell.\n\n## STA", "TUS: DONE", {"usage": {"input_tokens": 1000, "output_tokens": 100}}]

    async def pieces_later(request):
        for piece in pieces(request):
            yield piece

    run, said = ws.start_run(ANALYST, provider=pieces_later if is_async else pieces, model="gpt-4o"), []
    for event in run:
        if event.type in ("retry", "text"):
            said.append(event.get("reason") or event.text)
        if event.type == "text":
            heard.set()
    assert (said, run.wait().output, run.wait().cost) == (["busy", "Prices", " fell."], "Prices fell.", 0.0035)


def test_an_endless_stream_is_left_when_its_call_times_out(ws):
    left = threading.Event()

    def endless(request):
        try:
            while not left.wait(0.01):
                yield "more "
        finally:
            left.set()

    assert ws.run(ANALYST, provider=endless, timeout_seconds=0.2).error.code == "timed_out" and left.wait(PATIENCE)


def test_a_provider_with_no_model_has_no_price_and_runs_under_the_token_caps(ws):
    run = ws.run(ANALYST, provider=lambda request: "Fine.")
    assert run.cost is None and any("no `model` is named" in notice for notice in run.notices)
    capped = squads.Workspace(ws.root, settings={"unpriced_tokens_per_run": 100}, env={})
    assert capped.run(ANALYST, provider=lambda request: "Fine.").status == "stopped"


def test_a_run_sets_its_output_limit_and_temperature(ws):
    model = squads.Scripted(otherwise="Fine.")
    ws.run(ANALYST, provider=model, max_output_tokens=300, temperature=0)
    assert (model.requests[0].max_output_tokens, model.requests[0].temperature) == (300, 0)
    for bad in [{"max_output_tokens": 0}, {"temperature": -1}]:
        with pytest.raises(squads.SquadsError):
            ws.run(ANALYST, provider=model, **bad)


def test_a_notebook_shows_what_a_model_wrote_as_text(ws):
    page = ws.run(ANALYST, provider=lambda request: "<script>a</script>\n## STATUS: BLOCKED <b>")._repr_html_()
    assert "research/analyst: blocked" in page and "&lt;script&gt;" in page and "is blocked: &lt;b" in page


def test_a_hint_names_parameters_and_leaves_commands_alone(ws):
    options = {"provider": lambda request: "Fine.", "model": "gpt-4o"}
    assert ws.run(ANALYST, daily_budget="0usd", **options).error.hint.startswith("give `daily_budget` ")
    ws.squad_pause("research")
    with pytest.raises(squads.SquadsError, match="`squads resume research` ends the pause, and `force` ignores it"):
        ws.run(ANALYST, **options)
