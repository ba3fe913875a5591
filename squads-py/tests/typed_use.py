"""Checked by mypy and never run. Each `ignore` marks a mistake that the types must catch."""

from pathlib import Path

import anthropic
import openai
from anthropic.types import MessageParam
from openai.types.chat import ChatCompletionMessageParam
from openai.types.responses import ResponseInputItemParam
from typing_extensions import assert_type

import squads


async def use(ws: squads.Workspace) -> None:
    assert_type(ws.compile("a/b", workdir=Path("code")).layers[0].tokens, int)
    assert_type(ws.goal_set("research", "Ship").number, int)
    assert_type((await ws.run_async("a/b", provider=lambda request: request.system)).cost, float | None)
    async for event in ws.start_run("a/b", remember=False):
        if event.type == "text":
            assert_type(event.text, str)
    ws.run("a/b", budgit="$1")  # type: ignore[call-arg]
    ws.goal_set("research")  # type: ignore[call-arg]
    squads.Layer("log", "", keep="middle")  # type: ignore[arg-type]


@squads.tool(read_only=True)
def lookup(number: str) -> int:
    return len(number)


def embed() -> None:
    ws = squads.Workspace("state", agents=[squads.Agent("a/b", "Help.", tools=[lookup, "Read"])])
    run = ws.run("a/b", tools=[lookup], output_type=list[int], memory="customer-42")
    assert_type(run.value, list[int] | None)
    assert_type(ws.start_resume(run.id, output_type=bool).wait().value, bool | None)
    assert_type(ws.run("a/b", history=run.messages, memory=False).output, str)
    assert_type(lookup("A7"), int)
    ws.run("a/b", memory=42)  # type: ignore[arg-type]


def send(chat: list[ChatCompletionMessageParam], items: list[ResponseInputItemParam], talk: list[MessageParam]) -> None:
    openai.OpenAI().chat.completions.create(model="gpt-4o", messages=squads.fit_messages(chat, 99, "gpt-4o").messages)
    openai.OpenAI().responses.create(model="gpt-4o", input=squads.fit_messages(items, 99, "gpt-4o").messages)
    fitted = squads.fit_messages(talk, 99, "opus", system="Be brief.")
    assert_type(fitted.messages, list[MessageParam])
    anthropic.Anthropic().messages.create(model="opus", max_tokens=9, system=fitted.system, messages=fitted.messages)


def provide(request: squads.Request) -> squads.Reply:
    if request.tools:
        return {"tool_calls": [{"name": "lookup", "arguments": {}}], "usage": {"input_tokens": 9}}
    if request.effort:
        return {"usage": {"prompt_tokens": 9}}  # type: ignore[typeddict-item]
    return {"tool_calls": [{"id": "nameless"}]}  # type: ignore[typeddict-item]


def with_layers(ws: squads.Workspace) -> None:
    ws.run("a/b", provider=provide, layers=[squads.Layer("order", "A7")])
    ws.run("a/b", layers=[{"txet": "A7"}])  # type: ignore[list-item]
