"""Talks to `recall --serve`, which makes prompts with squads and times them."""

import json
import subprocess
from pathlib import Path
from typing import Any


class Squads:
    """One process of the benchmark program."""

    def __init__(self, program: str) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen([program, "--serve"], stdin=pipe, stdout=pipe, text=True, env={})

    def ask(self, do: str, **arguments: object) -> dict[str, Any]:
        """The `seconds` that a request took there, and its `prompt` if it has one."""
        assert self.process.stdin and self.process.stdout
        print(json.dumps({"do": do, **arguments}), file=self.process.stdin, flush=True)
        answer: dict[str, Any] = json.loads(self.process.stdout.readline())
        return answer


def histories(folder: str) -> dict[str, tuple[str, list[dict[str, Any]]]]:
    """The log and the questions of each history in `folder`, by its name."""
    found = sorted(path.parent for path in Path(folder).glob("*/questions.json"))
    return {it.name: ((it / "state.md").read_text(), json.loads((it / "questions.json").read_text())) for it in found}
