"""A run's result as a notebook shows it. What a model wrote stays text."""

from html import escape

from .types import RunResult


def result_to_html(result: RunResult) -> str:
    cost = "cost unknown" if result.cost is None else f"${result.cost:.4f}"
    steps = f"{len(result.steps)} step{'' if len(result.steps) == 1 else 's'}"
    head = f"<b>{escape(result.target)}: {result.status}</b> · {steps} · {cost} · run {escape(result.id)}"
    faults = [result.error.message, result.error.hint] if result.error else []
    remarks = "".join(f"<li>{escape(text)}</li>" for text in [*faults, *result.notices] if text)
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{head}</p>'
        f'<pre style="white-space:pre-wrap">{escape(result.output)}</pre><ul>{remarks}</ul></div>'
    )
