"""The examples that survive a kill, each killed while it waits for a model."""

import json
import os
import re
import subprocess
import sys
import threading
from collections import Counter

from servers import openai
from test_examples import ROOT


def killed_and_started_again(example, folder, reply, is_time):
    """Gives the second start's output, and how often each request was answered."""
    answered, lock, child = Counter(), threading.Lock(), None

    def answer(request):
        sent = json.dumps(request["messages"])
        with lock:
            if child and is_time(sent, answered):
                child.kill()
            else:
                answered[sent] += 1
        return reply(sent)

    command = [sys.executable, ROOT / "examples/python" / example]
    with openai(answer) as variables:
        child = subprocess.Popen(command, cwd=folder, env={**os.environ, **variables})
        assert child.wait() != 0
    child = None
    with openai(answer) as variables:
        again = subprocess.run(command, cwd=folder, env={**os.environ, **variables}, capture_output=True, text=True)
    assert again.returncode == 0, again.stderr
    return again.stdout, answered


def test_a_batch_killed_halfway_asks_again_only_for_rows_that_were_under_way(tmp_path):
    def label(sent):
        return json.dumps({"mood": "angry" if "came late" in sent else "glad"})

    output, answered = killed_and_started_again("batch.py", tmp_path, label, lambda _, so_far: len(so_far) >= 250)
    assert output == "done Counter({'angry': 400, 'glad': 100})\n"
    assert len(answered) == 500 and answered.total() <= 500 + 16
    assert all(len(re.findall(r"Order \d+", sent)) == 1 for sent in answered)


def test_a_flow_killed_before_its_verdict_repeats_no_call(tmp_path):
    def reply(sent):
        if "You plan" in sent:
            return json.dumps({"angles": ["angle-price", "angle-weather", "angle-coffee"]})
        return '{"best": 2}' if "You pick" in sent else "On " + re.search(r"angle-\w+", sent)[0]

    _, answered = killed_and_started_again("report.py", tmp_path, reply, lambda sent, _: "You pick" in sent)
    assert list(answered.values()) == [1] * 5
    assert (tmp_path / "report.md").read_text() == "On angle-coffee"
