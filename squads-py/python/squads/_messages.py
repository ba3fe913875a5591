"""Conversations that fit a token limit, in the form that OpenAI's and Anthropic's SDKs take."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

from . import _native
from ._context import Layer
from ._records import dump, load
from .types import LayerReceipt, MessageReceipt

Message = TypeVar("Message")


@dataclass(frozen=True)
class FittedMessages(Generic[Message]):
    """Messages that fit their limit, with a receipt for each message and each layer.

    Attributes:
        messages: The messages to send, in the form in which they came. An SDK's own objects come back as dicts.
        system: The `system` to send, with the layers. It is empty text if there is none.
        tokens: The tokens of the whole request, framing and tools included.
        max_tokens: The limit that it was fitted to.
        model: The model that it was counted for.
        tokenizer: The vocabulary that it was counted with.
        exact: Whether the vendor has published how all of this request is counted. If not, counts are high estimates.
        tool_tokens: The share of `tokens` that the tools take.
        receipt: What became of each message that was given.
        layers: What became of each layer.
    """

    messages: list[Message] = field(repr=False)
    system: Any = field(repr=False)
    tokens: int
    max_tokens: int
    model: str
    tokenizer: str
    exact: bool
    tool_tokens: int
    receipt: list[MessageReceipt] = field(repr=False)
    layers: list[LayerReceipt] = field(repr=False)


def fit_messages(
    messages: Iterable[Message],
    max_tokens: int,
    model: str,
    *,
    system: str | Sequence[object] | None = None,
    tools: Sequence[object] | None = None,
    layers: Sequence[Layer] | None = None,
    query: str | None = None,
    format: Literal["openai", "anthropic"] | None = None,
    cut_step: int | None = None,
    file_tokens: int | None = None,
) -> FittedMessages[Message]:
    """Fits OpenAI's or Anthropic's messages into `max_tokens` of `model`. A call is never parted from its result.

    Args:
        system: Anthropic's `system`, or the `instructions` of OpenAI's Responses. It is never cut.
        tools: The tools of the request, as its SDK takes them. They are only counted.
        layers: Text to add. One that keeps what is relevant joins the user's last message, any other the system text.
        query: What those layers are matched with. The default is the user's last message.
        format: Whose form the messages have. The default goes by their shape, and else by the model.
        cut_step: A cut frees a multiple of this many tokens, so that it stays in place for some turns and the cache
            hits. The default is a quarter of the limit.
        file_tokens: What an image or a file counts as, in place of a high estimate.
    """
    # The SDKs' marks for an argument that was not given are false.
    request = {"system": system or None, "tools": tools or None, "layers": layers, "query": query, "format": format}
    options = dump({**request, "cut_step": cut_step, "file_tokens": file_tokens})
    fitted = json.loads(_native.fit_messages(dump(list(messages)), max_tokens, model, options))
    fitted["receipt"] = load(list[MessageReceipt], fitted["receipt"])
    fitted["layers"] = load(list[LayerReceipt], fitted["layers"])
    return FittedMessages(**fitted)
