"""Times the Python package beside its peers: `peers.py PACKAGE_JOB FOLDER`. `benches/packages` runs it."""

import re
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import tiktoken
from langchain_core.messages import BaseMessage, HumanMessage, trim_messages
from prompt_poet import Prompt

import squads

MAX_TOKENS = 16_000
MODEL = "gpt-4o"
ENCODING = tiktoken.get_encoding("o200k_base")
# prompt-poet reads its prompts as YAML, which refuses these.
CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
POET_TEMPLATE = """
{% for text in layers %}
- name: layer{{ loop.index }}
  truncation_priority: {{ loop.index }}
  content: |
    {{ text | indent(4) }}
{% endfor %}
"""

samples: dict[str, list[float]] = defaultdict(list)


def with_squads(layers: list[str]) -> str:
    return squads.fit([squads.Layer(f"layer{n}", text) for n, text in enumerate(layers)], MAX_TOKENS, MODEL).text


def with_langchain(layers: list[str]) -> str:
    def count(message: BaseMessage) -> int:
        return len(ENCODING.encode_ordinary(message.text))

    messages = [HumanMessage(text) for text in layers]
    kept = trim_messages(messages, max_tokens=MAX_TOKENS, token_counter=count, strategy="first", allow_partial=True)
    return "".join(message.text for message in kept)


def with_poet(layers: list[str]) -> str:
    prompt = Prompt({"layers": layers}, raw_template=POET_TEMPLATE, encode_func=ENCODING.encode_ordinary)
    prompt.tokenize()
    prompt.truncate(token_limit=MAX_TOKENS, truncation_step=1)
    return prompt.string


def timed(name: str, work: Callable[[], str], clock: Callable[[], float] = time.process_time) -> str:
    """Takes CPU time by default, since a busy machine interrupts long calls more often than short ones."""
    began = clock()
    text = work()
    samples[name].append((clock() - began) * 1e3)
    return text


def output_of(*command: str | Path) -> float:
    return float(subprocess.run(command, check=True, capture_output=True).stdout)


def time_fit(folder: Path) -> None:
    for layers_folder in sorted((folder / "rounds").iterdir()):
        layers = [CONTROLS.sub("", path.read_text(encoding="utf-8")) for path in sorted(layers_folder.iterdir())]
        for name, fit in [("squads", with_squads), ("LangChain", with_langchain), ("prompt-poet", with_poet)]:
            for case in ["new", "repeated"]:
                text = timed(f"{name} {case}", partial(fit, layers))
            # prompt-poet drops whole layers, and LangChain counts each by itself.
            assert MAX_TOKENS * 0.6 < len(ENCODING.encode_ordinary(text)) <= MAX_TOKENS * 1.01, name


def time_import() -> None:
    script = "import time; began = time.process_time(); import {}; print((time.process_time() - began) * 1e3)"
    for _ in range(15):
        for module in ["squads", "langgraph.graph"]:
            samples[module].append(output_of(sys.executable, "-c", script.format(module)))


def time_compile(package_job: str, folder: Path) -> None:
    ws = squads.Workspace(folder, env={})
    for _ in range(20):
        samples["Rust"].append(output_of(package_job, "time", folder))
        for _ in range(200):
            timed(
                "compile", lambda: ws.compile("team/worker", max_tokens=MAX_TOKENS, model=MODEL).text, time.perf_counter
            )


def main(package_job: str, folder: Path) -> None:
    time_fit(folder)
    time_import()
    time_compile(package_job, folder)
    for case, ours, peer, theirs in [
        ("`fit`, new text", "squads new", "LangChain", "LangChain new"),
        ("`fit`, repeated text", "squads repeated", "LangChain", "LangChain repeated"),
        ("`fit`, new text", "squads new", "prompt-poet", "prompt-poet new"),
        ("`fit`, repeated text", "squads repeated", "prompt-poet", "prompt-poet repeated"),
        ("`import`", "squads", "LangGraph", "langgraph.graph"),
        ("`compile`, files unchanged", "compile", "the Rust call", "Rust"),
    ]:
        mine, other = median(samples[ours]), median(samples[theirs])
        print(f"| Python | {case} | {mine:.3f} ms | {peer} | {other:.3f} ms | {other / mine:.2f}x |")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
