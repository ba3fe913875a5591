"""Times recall beside bm25s and tiktoken: `recall_speed.py RECALL_PROGRAM FOLDER`.

It needs `pip install bm25s PyStemmer tiktoken`. The folder is that of the `recall` benchmark.
"""

import itertools
import random
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from statistics import median

import bm25s
import numpy
import Stemmer
import tiktoken
from recall_server import Squads, histories

LIMIT = 2_000
ROUNDS = 60
# As many blocks as could fit, and as many as may prove too long before the filling stops.
CANDIDATES, MOST_MISSES = 300, 12
ENCODING = tiktoken.get_encoding("o200k_base")
STEMMER = Stemmer.Stemmer("english")


class Peer:
    """BM25 over the items of a log. It counts an item only when it is a candidate, unless told to count all."""

    def __init__(self, log: str, *, counts_all: bool = False) -> None:
        self.blocks = [line for line in log.splitlines(keepends=True) if line.startswith("- ")]
        self.counts = [len(ENCODING.encode_ordinary(block)) for block in self.blocks] if counts_all else []
        self.index = bm25s.BM25()
        self.index.index(bm25s.tokenize(self.blocks, stemmer=STEMMER, show_progress=False), show_progress=False)

    def fit(self, query: str, *, is_tuned: bool) -> str:
        """The tuned way leaves out `retrieve`, and sorts the scores itself."""
        words = bm25s.tokenize(query, stemmer=STEMMER, return_ids=False, show_progress=False)
        if is_tuned:
            scores = -self.index.get_scores(words[0])
            best = numpy.argpartition(scores, CANDIDATES)[:CANDIDATES]
            best = best[numpy.argsort(scores[best])]
        else:
            best = self.index.retrieve(words, k=CANDIDATES, show_progress=False).documents[0]
        taken, room, misses = [], LIMIT, 0
        for block in best.tolist():
            tokens = self.counts[block] if self.counts else len(ENCODING.encode_ordinary(self.blocks[block]))
            if tokens <= room:
                taken.append(block)
                room -= tokens
            elif (misses := misses + 1) == MOST_MISSES:
                break
        return "".join(self.blocks[block] for block in sorted(taken))


def new_log(lines: list[str], size: int, numbers: Iterator[int]) -> str:
    """About `size` bytes from some place in `lines`. A number makes each item one that no cache has seen."""
    log, length, number = [], 0, next(numbers)
    for at in itertools.count(random.randrange(len(lines))):
        line = lines[at % len(lines)]
        log.append(f"{line} {number + at // len(lines)}\n" if line.startswith("- ") else f"{line}\n")
        if (length := length + len(log[-1])) >= size:
            break
    return "".join(log)


def main(program: str, folder: str) -> None:
    random.seed(1)
    found = histories(folder).values()
    lines = [line for log, _ in found for line in log.splitlines()]
    questions = [question["question"] for _, asked in found for question in asked]
    random.shuffle(questions)
    tasks, numbers, squads = itertools.cycle(questions), itertools.count(0, 100), Squads(program)
    times: dict[str, list[list[float]]] = defaultdict(lambda: [[], [], []])

    def race(case: str, do: str, peer: Peer | str | None) -> None:
        """A peer that is given as a log has to index it first."""
        query = next(tasks)
        answer = squads.ask(do, query=query, limit=LIMIT)
        assert answer["prompt"]["tokens"] == len(ENCODING.encode_ordinary(answer["prompt"]["text"])) <= LIMIT
        times[case][0].append(answer["seconds"])
        if peer is None:
            return
        # Whichever way goes second finds the processor's caches warm, so they take turns at that.
        for is_tuned in random.sample([False, True], 2):
            began = time.thread_time()
            (Peer(peer) if isinstance(peer, str) else peer).fit(query, is_tuned=is_tuned)
            times[case][1 + is_tuned].append(time.thread_time() - began)

    for _ in range(ROUNDS):
        log = new_log(lines, 100_000, numbers)
        squads.ask("load", log=log)
        race("`fit`, 100 KB never seen", "fit", log)

    for name, size in [("1 MB", 1_000_000), ("10 MB", 10_000_000)]:
        log = new_log(lines, size, numbers)
        squads.ask("load", log=log)
        time.sleep(0.1)  # A file younger than a tick of the clock is read again.
        race(f"{name} of memory: the first task, which builds the index", "compile", log)
        peer = Peer(log, counts_all=True)
        for _ in range(ROUNDS * 5):
            race(f"{name}: a new task", "compile", peer)
            race(f"{name}: a new query for `fit`", "fit", peer)
        for entry in range(ROUNDS // 3):
            squads.ask("reopen")
            race(f"{name}: a new task in a workspace just opened", "compile", None)
            squads.ask("append", text=f"Entry {entry}\nIt says little.")
            race(f"{name}: a new task after an entry was added", "compile", None)

    print("| Case | squads | bm25s and tiktoken | Ratio | The same, tuned | Ratio |\n|---|--:|--:|--:|--:|--:|")
    for case, (ours, *peers) in times.items():
        cells = [f"{median(it) * 1e3:.3f} ms | {median(it) / median(ours):.1f}x" if it else "|" for it in peers]
        print(f"| {case} | {median(ours) * 1e3:.3f} ms | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
