import multiprocessing
import sys
from pathlib import Path

import pytest

import squads

HELPER = "shop/helper"
SERVER = Path(__file__).parents[1] / "mcp_server.py"


def echoed(ws, text):
    call = {"name": "mcp__shop__echo", "arguments": {"text": text}}
    run = ws.run(HELPER, task="Hi", provider=squads.Scripted({HELPER: [{"tool_calls": [call]}]}, otherwise="Done."))
    return [message.content for message in run.messages if message.role == "tool"]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_runs_share_a_server_and_a_forked_process_has_its_own(tmp_path):
    agent = squads.Agent(HELPER, "You help shoppers.", mcp_servers=["shop"])
    servers = {"shop": {"command": sys.executable, "args": [str(SERVER)]}}
    ws = squads.Workspace(tmp_path, agents=[agent], mcp_servers=servers, env={})
    assert echoed(ws, "one") == ["echo: one"]
    child = multiprocessing.get_context("fork").Process(target=echoed, args=(ws, "two"))
    child.start()
    child.join(60)
    assert echoed(ws, "three") == ["echo: three"]
    assert (tmp_path / "calls.log").read_text().splitlines() == ["echo one", "echo two", "echo three"]
    assert len((tmp_path / "starts.log").read_text().splitlines()) == 2


def test_a_misspelt_key_is_refused(tmp_path):
    with pytest.raises(squads.SquadsError, match="comand"):
        squads.Workspace(tmp_path, agents=[squads.Agent(HELPER, "Hi.")], mcp_servers={"shop": {"comand": "x"}})
