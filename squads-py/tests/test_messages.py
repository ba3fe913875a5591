"""`fit_messages` with the objects and the types of the official SDKs."""

from typing import Any

import pytest
from anthropic import NOT_GIVEN
from anthropic.types import MessageParam, ToolUseBlock
from openai.types.chat import ChatCompletionMessage, ChatCompletionMessageParam
from pydantic import TypeAdapter

import squads

RESULT = "Apples and pears. " * 50


def test_openais_replies_go_in_as_they_came_and_its_types_take_what_comes_out() -> None:
    messages: list[Any] = [{"role": "user", "content": "Count."}]
    for n in range(40):
        call = {"id": f"call_{n}", "type": "function", "function": {"name": "look", "arguments": "{}"}}
        messages.append(ChatCompletionMessage.model_validate({"role": "assistant", "tool_calls": [call]}))
        messages.append({"role": "tool", "tool_call_id": f"call_{n}", "content": RESULT})
    chat = squads.fit_messages(messages, 2000, "gpt-4o", layers=[squads.Layer("rules", "Be brief.", bare=True)])
    TypeAdapter(list[ChatCompletionMessageParam]).validate_python(chat.messages)
    assert chat.messages[:2] == [{"role": "system", "content": "Be brief.\n\n"}, messages[0]]
    assert chat.messages[-2:] == [{"role": "assistant", "tool_calls": [call]}, messages[-1]]
    assert chat.tokens <= 2000 and (chat.receipt[1].status, chat.layers[0].status) == ("dropped", "kept")


def test_anthropics_blocks_go_in_as_they_came_and_layers_join_its_system() -> None:
    call = ToolUseBlock(type="tool_use", id="a", name="look", input={"shelf": None})
    messages: list[Any] = [
        {"role": "user", "content": "Count."},
        {"role": "assistant", "content": [call]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": RESULT * 20}]},
    ]
    system = [{"type": "text", "text": "You count.", "cache_control": {"type": "ephemeral"}}]
    chat = squads.fit_messages(messages, 1000, "claude-opus-5-5", system=system, layers=[squads.Layer("a", "B.")])
    TypeAdapter(list[MessageParam]).validate_python(chat.messages)
    assert chat.messages[1]["content"] == [{"type": "tool_use", "id": "a", "name": "look", "input": {"shelf": None}}]
    assert chat.system == [*system, {"type": "text", "text": "# a\n\nB.\n\n"}]
    assert [row.status for row in chat.receipt] == ["kept", "kept", "cut"]


def test_a_layers_own_terms_reach_the_compiler() -> None:
    first, last = squads.Layer("a", RESULT, whole=True), squads.Layer("b", RESULT, priority=1, max_tokens=90)
    assert [row.status for row in squads.fit([first, last], 250, "gpt-4o").layers] == ["dropped", "cut"]
    with pytest.raises(squads.SquadsError, match="message 0"):
        squads.fit_messages(["Hello."], 100, "gpt-4o")


def test_half_an_emoji_and_an_sdks_mark_for_no_argument_are_taken() -> None:
    not_given: Any = NOT_GIVEN
    messages = [{"role": "user", "content": "\U0001f350 \ud83c \\ud83c"}]
    chat = squads.fit_messages(messages, 100, "gpt-4o", tools=not_given, system=not_given)
    assert chat.messages[0]["content"] == "\U0001f350 \ufffd \\ud83c"
