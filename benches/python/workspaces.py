"""Times each feature through the four fronts, on workspaces of several sizes. `benches/workspaces` runs it."""

import argparse
import itertools
import json
import os
import re
import shlex
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path
from statistics import median

import model
from aged import Prose, Size, make
from features import FEATURES, Call

import squads

SIZES = {
    "starter": Size(squads=0, runs=5, messages=5, pages=5, tasks=5),
    "year": Size(squads=20, runs=20_000, messages=10_000, pages=2_000, tasks=2_000),
    "tenfold": Size(squads=200, runs=200_000, messages=100_000, pages=20_000, tasks=20_000),
    "history": Size(squads=0, runs=200_000, messages=5, pages=5, tasks=5),
}
# A new workspace has work for every squad, and is quiet by the third cycle.
WARM_UPS = {"autopilot, an idle cycle": 3}
COLUMNS = ["Rust", "Python", "Node", "command", "MB"]


class Program:
    """Keeps the workspace open."""

    def __init__(self, *command: str | Path) -> None:
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def milliseconds(self, call: Call) -> float:
        assert self.process.stdin and self.process.stdout
        print(json.dumps(asdict(call)), file=self.process.stdin, flush=True)
        return float(self.process.stdout.readline())


class Command:
    """A new process for each call."""

    def __init__(self, *start: str | Path) -> None:
        self.start = start

    def run(self, call: Call, *under: str) -> bytes:
        command = [*under, *self.start, *shlex.split(call.command)]
        ended = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        # These two exit with 1 if they find anything.
        assert ended.returncode <= int(call.method in ("doctor", "wiki_lint")), ended.stderr.decode()
        return ended.stderr

    def milliseconds(self, call: Call) -> float:
        began = time.perf_counter()
        self.run(call)
        return (time.perf_counter() - began) * 1e3

    def megabytes(self, call: Call) -> float:
        return int(self.run(call, "/usr/bin/time", "--format=\n%M").split()[-1]) / 1024


def time_all(root: Path, names: list[str], given: argparse.Namespace) -> dict[str, list[float]]:
    workspace, command, figures = squads.Workspace(root), Command(given.builds / "squads", "-C", root), {}
    python_front = Path(__file__).with_name("front.py")
    programs = [Program(given.builds / "front", root), Program(sys.executable, python_front, root)]
    programs.append(Program("node", given.node_front, root))
    gauges = [*(program.milliseconds for program in programs), command.milliseconds, command.megabytes]
    for name in names:
        feature, warm_ups = FEATURES[name], WARM_UPS.get(name, 1)
        calls = (feature(workspace) if callable(feature) else feature for _ in itertools.count())
        rounds = [[gauge(next(calls)) for gauge in gauges] for _ in range(warm_ups + given.rounds)]
        figures[name] = [median(column) for column in zip(*rounds[warm_ups:], strict=True)]
        print(f"{root.name}: {name}: {' '.join(map(short, figures[name]))}", file=sys.stderr)
    for program in programs:
        program.process.communicate()
    return figures


def short(figure: float) -> str:
    return f"{figure:,.0f}" if figure >= 10 else f"{figure:.1f}" if figure >= 1 else f"{figure:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builds", type=Path, help="the folder of release builds")
    parser.add_argument("node_front", type=Path)
    parser.add_argument("folder", type=Path, help="where the workspaces are made, unless they are there")
    parser.add_argument("markdown", type=Path, help="a folder of text to fill them with")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--only", default="", help="a pattern for the features' names")
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()

    os.environ.update(model.serve())
    names, figures = [name for name in FEATURES if re.search(given.only, name)], {}
    for size in given.sizes:
        if not (given.folder / size).exists():
            make(given.folder / size, SIZES[size], Prose(given.markdown))
        figures[size] = time_all(given.folder / size, names, given)

    print(f"Each cell: {' / '.join(COLUMNS)}\n\n| Feature | {' | '.join(figures)} |\n|---|{'--:|' * len(figures)}")
    for name in names:
        print(f"| {name} |", " | ".join(" / ".join(map(short, by_name[name])) for by_name in figures.values()), "|")


if __name__ == "__main__":
    main()
