"""Prompts that fit a token limit."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

from . import _native
from ._records import Record, load
from .types import LayerReceipt


class Layer(Record):
    """Text for a prompt, with a way to be cut.

    Args:
        name: Its heading in the prompt, and its name on the receipt.
        text: Its text.
        pinned: Whether it must be kept whole.
        keep: Which part survives a cut. `newest` goes by its dates, or else keeps the tail. `relevant` keeps
            the blocks that best match the query.
        grows: Whether it first gets only half of the room left, to spare the layers after it.
        path: Where the whole text can be found, for the marker at a cut.
        priority: Layers with a higher one get their room first, wherever they stand.
        max_tokens: The most that it may take, even if it is pinned.
        whole: Whether it is left out rather than cut.
        bare: Whether it goes without a heading.
    """

    name: str
    text: str
    pinned: bool
    keep: Literal["head", "tail", "newest", "relevant"]
    grows: bool
    path: str | None
    priority: int
    max_tokens: int | None
    whole: bool
    bare: bool

    def __init__(
        self,
        name: str,
        text: str,
        *,
        pinned: bool = False,
        keep: Literal["head", "tail", "newest", "relevant"] = "head",
        grows: bool = False,
        path: object = None,
        priority: int = 0,
        max_tokens: int | None = None,
        whole: bool = False,
        bare: bool = False,
    ) -> None:
        super().__init__(name=name, text=text, pinned=pinned, keep=keep, grows=grows, path=path and str(path))
        self.update(priority=priority, max_tokens=max_tokens, whole=whole, bare=bare)


class Context:
    """A prompt that fits its limit, with a receipt for each layer.

    Attributes:
        tokens: The tokens that `text` takes, headings and cut markers included.
        max_tokens: The limit that it was fitted to.
        model: The model that it was counted for.
        tokenizer: The vocabulary that it was counted with.
        exact: Whether that is the model's own. If not, all counts are high estimates.
    """

    def __init__(self, native: _native.Context) -> None:
        self._native = native
        self.tokens, self.max_tokens, self.model, self.tokenizer, self.exact = native.counts()

    @cached_property
    def text(self) -> str:
        """The whole prompt."""
        return self._native.text()

    @cached_property
    def layers(self) -> list[LayerReceipt]:
        """What became of each layer, in the order they are kept. A layer has a row for each of its files."""
        return [load(LayerReceipt, layer) for layer in json.loads(self._native.layers())]

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<Context: {self.tokens} of {self.max_tokens} tokens for {self.model}>"

    def _repr_html_(self) -> str:
        from ._receipt import to_html

        return to_html(self)


def fit(layers: Sequence[Layer], max_tokens: int, model: str, *, query: str | None = None) -> Context:
    """Fits layers into `max_tokens` of `model`. They keep their order, and later ones are given up first.

    A layer with `keep="relevant"` keeps the blocks that best match `query`.
    """
    return Context(_native.fit(layers, max_tokens, model, query or ""))


def count_tokens(text: str, model: str) -> int:
    """The tokens that `text` takes on `model`: exact if its tokenizer is public, else a high estimate."""
    return _native.count_tokens(text, model)
