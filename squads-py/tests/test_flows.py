"""Ids, batches, and flows whose body is Python."""

import asyncio
import dataclasses
import datetime
import decimal
import pickle
import sqlite3
import subprocess
import sys

import pytest
from pydantic import BaseModel

import squads
from squads import Scripted, SquadsError

HELPER = "shop/helper"


class Count(BaseModel):
    count: int


@pytest.fixture
def ws(tmp_path):
    return squads.Workspace(tmp_path, agents=[squads.Agent(HELPER, "You help.", model="gpt-4o")], env={})


def counting(request):
    return f'{{"count": {request.messages[-1].content.count("x!")}}}'


def calling(name):
    return {"tool_calls": [{"id": "1", "name": name, "arguments": {}}]}


def test_processes_that_ask_for_one_id_share_one_run(tmp_path):
    code = """
import squads, time
def model(request):
    print("called", flush=True)
    time.sleep(0.3)
    return "Fine."
ws = squads.Workspace(".", agents=[squads.Agent("shop/helper", "You help.")])
print(ws.run("shop/helper", task="Go", id="t-7", provider=model).id)
"""
    askers = [subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, stdout=-1, text=True) for _ in range(4)]
    words = [word for asker in askers for word in asker.communicate()[0].split()]
    assert len(words) == 5 and words.count("called") == 1 and len(set(words)) == 2


def test_rows_are_typed_in_order_and_ready_for_a_data_frame(ws, capsys):
    pandas, seen = pytest.importorskip("pandas"), []
    tasks = pandas.Series(["x!" * count or " " for count in range(5)])
    rows = ws.map(HELPER, tasks, output_type=Count, provider=counting, id="b", progress=seen.append)
    assert [row.value for row in rows] == [None, *(Count(count=count) for count in range(1, 5))]
    assert (rows.status, seen[-1].finished, seen[-1].failed) == ("failed", 5, 1) and rows.cost > 0
    assert list(pandas.DataFrame(rows).status) == ["failed"] + ["done"] * 4
    assert pickle.loads(pickle.dumps(rows)).id == rows.id
    assert asyncio.run(ws.map_async(HELPER, tasks, output_type=Count, provider=Scripted(), id="b")) == rows
    assert ws.resume("b", output_type=Count).details.rows == rows

    assert capsys.readouterr().err == ""
    ws.map(HELPER, ["x!"] * 3, provider=Scripted(otherwise="Fine."), progress=True)
    assert capsys.readouterr().err.endswith("\r3 of 3 finished, $0.00\n")


def test_an_exception_ends_a_batch_early_and_the_same_call_goes_on(ws):
    looks = []

    @squads.tool(read_only=True)
    def look():
        looks.append(1)
        if len(looks) == 3:
            raise KeyError("the database is down")

    def model(request):
        return "Fine." if request.messages[-1].role == "tool" else calling("look")

    options = {"id": "b", "concurrency": 1, "tools": [look], "provider": model}
    with pytest.raises(KeyError):
        ws.map(HELPER, list("abcdef"), **options)
    assert len(looks) == 3
    assert (ws.map(HELPER, list("abcdef"), **options).status, len(looks)) == ("done", 7)


def test_an_effect_runs_once_on_the_callers_thread_and_gives_the_same_on_every_entry(ws):
    database = sqlite3.connect(":memory:")
    database.execute("create table notes (text)")

    def body():
        with ws.flow("f", provider=counting) as flow:
            counted = flow.step("count", HELPER, task="x! x!", output_type=Count)
            rows = flow.map("more", HELPER, ["x!", "x!x!x!"], output_type=Count)
            saved = flow.effect("save", lambda: database.execute("insert into notes values ('a')"))
            return counted.value, rows[1].value, saved, flow.effect("big", lambda: (10**30, {"a_b": 0.1}))

    with pytest.warns(UserWarning, match="`save` gives None"):
        first = body()
    assert first == body() == (Count(count=2), Count(count=3), None, [10**30, {"a_b": 0.1}])
    assert database.execute("select count(*) from notes").fetchone() == (1,)
    assert (ws.run_show("f").status, len(ws.run_show("f").steps)) == ("done", 3)
    database.close()


def test_an_effect_keeps_all_of_a_model_and_of_the_usual_types(ws):
    class Plan(BaseModel):
        depth: int = 2

    order = dataclasses.make_dataclass("Order", ["at", "total"])(datetime.date(2027, 1, 2), decimal.Decimal("1.10"))
    with ws.flow("f") as flow:
        assert flow.effect("keep", lambda: [Plan(), order]) == [{"depth": 2}, {"at": "2027-01-02", "total": "1.10"}]


def test_a_wrong_option_is_named(ws):
    with pytest.raises(SquadsError, match=r"metadata\.ticket: invalid type"):
        ws.run(HELPER, task="Go", metadata={"ticket": 7})


def test_what_the_body_an_effect_or_a_step_raises_comes_out_as_itself(ws):
    def down():
        raise KeyError("down")

    async def later():
        pass

    with pytest.raises(KeyError), ws.flow("f", provider=Scripted(otherwise=calling("down")), tools=[down]) as flow:
        with pytest.raises(KeyError):
            flow.effect("save", down)
        with pytest.raises(SquadsError, match="async with"):
            flow.effect("save", later)
        assert flow.effect("save", lambda: 7) == 7
        with pytest.raises(SquadsError, match="empty") as failure:
            flow.step("empty", HELPER, task="Go", provider=Scripted(otherwise=""))
        assert failure.value.kind == "failed"
        flow.step("call", HELPER, task="Go")
    assert ws.run_show("f").status == "interrupted"

    with pytest.raises(KeyboardInterrupt), ws.flow("f"):
        raise KeyboardInterrupt
    assert ws.run_show("f").status == "cancelled"
    with pytest.raises(SquadsError, match="differs in its memory"), ws.flow("f", memory="other"):
        pytest.fail("it was entered")


def test_a_flow_waits_for_a_person_and_goes_on_when_it_is_entered_again(ws):
    refunds, model = [], Scripted({HELPER: [calling("refund"), "Refunded."]})

    @squads.tool(approval=True)
    async def refund():
        refunds.append(1)

    async def body():
        async with ws.flow("f", provider=model, tools=[refund]) as flow:
            await flow.effect("nap", lambda: asyncio.sleep(0))
            return (await flow.step("ask", HELPER, task="Refund A7")).output

    with pytest.raises(SquadsError) as stop:
        asyncio.run(body())
    assert (stop.value.kind, ws.run_show("f").status, refunds) == ("waiting", "waiting", [])
    ws.approve(ws.approvals().approvals[0].id)
    assert (asyncio.run(body()), refunds, len(model.requests)) == ("Refunded.", [1], 2)


def test_a_child_streams_its_own_events(ws):
    with ws.flow("f", provider=Scripted(otherwise="Fine.")) as flow:
        run = flow.child("talk").start_run(HELPER, task="Go")
        assert [event.text for event in run if event.type == "text"] == ["Fine."]
        assert run.wait().messages[-1].content == "Fine."
