"""Has a model answer questions with and without recall: `recall_answers.py RECALL_PROGRAM FOLDER ANSWERS URL [LIMIT]`.

`ANSWERS` is JSON: for each history, for the text of each question to ask, a pattern that a right answer matches.
`URL` is the chat completions address of an OpenAI-compatible server.
"""

import json
import re
import sys
import urllib.request
from collections import Counter
from pathlib import Path

from recall_server import Squads, histories


def answer(url: str, memory: str, question: str) -> str:
    prompt = f"{memory}Answer from the log above, in one short sentence. {question}"
    body = {"messages": [{"role": "user", "content": prompt}], "temperature": 0, "max_tokens": 40}
    request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urllib.request.urlopen(request, timeout=300) as reply:
        return str(json.load(reply)["choices"][0]["message"]["content"])


def main(program: str, folder: str, answers: str, url: str, limit: str = "2000") -> None:
    squads, logs = Squads(program), histories(folder)
    outcomes: Counter[tuple[bool, bool]] = Counter()
    for name, patterns in json.loads(Path(answers).read_text()).items():
        squads.ask("load", log=logs[name][0])
        right: dict[str, list[bool]] = {question: [] for question in patterns}
        # The prompts without recall come together, since they start alike and a server can reuse that.
        for recalls in [False, True]:
            for question, pattern in patterns.items():
                memory = squads.ask("fit", query=question if recalls else "", limit=int(limit))["prompt"]["text"]
                said = answer(url, memory, question)
                right[question].append(re.search(pattern, said, re.IGNORECASE) is not None)
                print(json.dumps([recalls, right[question][-1], question, said]), file=sys.stderr)
        outcomes.update((without, with_recall) for without, with_recall in right.values())
    both, helped, hurt = outcomes[True, True], outcomes[False, True], outcomes[True, False]
    print(f"Of {outcomes.total()} questions, {both + helped} were right with recall and {both + hurt} without.")
    print(f"Recall helped {helped} and hurt {hurt}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
