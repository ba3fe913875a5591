"""A context's receipt as a notebook shows it. Styles are inline, and suit light and dark themes."""

from html import escape

from ._context import Context
from .types import LayerReceipt

_COLOURS = {"kept": "#2e9e6b", "cut": "#d98a00", "dropped": "#e0524d"}
_HEADINGS = ("layer", "status", "tokens", "", "file", "why")
_BAR_PIXELS = 160


def to_html(context: Context) -> str:
    largest = max((layer.tokens for layer in context.layers), default=0) or 1
    counted = "counted exactly" if context.exact else "a high estimate"
    head = "".join(f'<th style="text-align:left">{heading}</th>' for heading in _HEADINGS)
    rows = "".join(_row(layer, largest) for layer in context.layers)
    return (
        f"<p><b>{context.tokens:,} of {context.max_tokens:,} tokens</b> for {escape(context.model)}, {counted}</p>"
        f'<table class="tex2jax_ignore mathjax_ignore" style="table-layout:auto">'
        f"<thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table>"
    )


def _row(layer: LayerReceipt, largest: int) -> str:
    colour = _COLOURS.get(layer.status)
    width = max(2, layer.tokens * _BAR_PIXELS // largest) if layer.tokens else 0
    cells = [
        ("left", escape(layer.name)),
        ("left", f'<b style="color:{colour}">{layer.status}</b>' if colour else layer.status.replace("_", " ")),
        ("right", f"{layer.tokens:,}" if colour else ""),
        ("left", f'<div style="width:{width}px;height:0.9em;background:{colour}"></div>' if width else ""),
        ("left", escape((layer.path or "").removeprefix(".agents/"))),
        ("left", escape(layer.reason)),
    ]
    row = "".join(f'<td style="text-align:{side};padding:0.2em 0.5em">{cell}</td>' for side, cell in cells)
    return f'<tr style="opacity:{1 if colour else 0.55}">{row}</tr>'
