import json
import pickle
from pathlib import Path

import pytest

import squads

ANALYST = "research/analyst"


def test_compile_keeps_to_its_limit_and_sees_an_edit(ws):
    before = ws.compile(ANALYST, max_tokens=8000, model="gpt-4o")
    assert before.tokens == squads.count_tokens(before.text, "gpt-4o") == sum(row.tokens for row in before.layers)
    assert (before.max_tokens, before.exact) == (8000, True)
    (ws.root / ".agents/memory/research/priorities.md").write_text("Count the 🦀.", encoding="utf-8")
    after = ws.compile(ANALYST, max_tokens=8000, model="gpt-4o", layers=[squads.Layer("news", "Prices fell.")])
    assert "Count the 🦀." in after.text and "Prices fell." in after.text
    assert "🦀" not in before.text


def test_fit_keeps_pinned_text_and_the_chosen_end():
    log = "".join(f"Event {n} happened.\n" for n in range(2000))
    layers = [squads.Layer("rules", "Be brief.", pinned=True), squads.Layer("log", log, keep="tail")]
    ctx = squads.fit(layers, max_tokens=400, model="gpt-4o")
    assert [(row.name, row["status"]) for row in ctx.layers] == [("rules", "kept"), ("log", "cut")]
    assert ctx.tokens <= 400 and "Event 1999 " in ctx.text and "Event 1 " not in ctx.text


def test_fit_keeps_what_matches_a_query_and_says_which_blocks():
    log = "We raised the prices.\n" + "".join(f"Event {n} happened.\n" for n in range(2000))
    ctx = squads.fit([squads.Layer("log", log, keep="relevant")], 200, "gpt-4o", query="When did we raise prices?")
    assert "We raised the prices." in ctx.text and ctx.tokens == squads.count_tokens(ctx.text, "gpt-4o") <= 200
    assert (ctx.layers[0].blocks[0].line, ctx.layers[0].blocks[0].reason) == (1, "matches")


def test_a_fact_is_in_the_prompt_until_it_is_retired(ws):
    ws.fact_keep("Acme pays late.", squad=ANALYST)
    assert [(place.layer, place.in_prompt) for place in ws.why(ANALYST, "pays late").places] == [("facts", True)]
    ws.fact_retire("acme", squad=ANALYST)
    assert not ws.why(ANALYST, "pays late").in_prompt


def test_a_receipt_shows_names_as_text_and_a_bar_for_each_layer():
    html = squads.fit([squads.Layer("<script>", "One."), squads.Layer("b", "Two.")], 100, "gpt-4o")._repr_html_()
    assert "<script>" not in html and "&lt;script&gt;" in html
    assert html.count("<div") == 2


def test_results_are_typed_dicts_and_leave_the_users_keys_alone(ws):
    (ws.root / ".agents/squads/research/odd.md").write_text("---\nmy_key: {items: [1]}\n---\nWork.\n")
    agent = ws.agent("research/odd")
    assert isinstance(agent.budget, squads.types.Caps) and agent.budget.daily is None
    assert agent.extra == {"my_key": {"items": [1]}} and type(agent.extra["my_key"]) is dict
    assert json.loads(json.dumps(agent)) == agent
    assert ws.squad("research").lead == "lead"
    assert ws.skills("research/odd") == []


def test_an_operation_takes_required_parameters_by_position(ws):
    goal = ws.goal_set("research", "Map the market", metrics=["rivals"])
    assert ws.goal_complete("research", goal.number).done


def test_lists_of_results_make_data_frames(ws):
    pandas = pytest.importorskip("pandas")
    ctx = ws.compile(ANALYST)
    layers = pandas.DataFrame(ctx.layers)
    assert layers.tokens.sum() == ctx.tokens
    runs = [ws.run(ANALYST, provider=lambda request: "Fine.", max_tokens=layers.tokens.sum() * 2)]
    assert list(pandas.DataFrame(runs).status) == ["done"]


def test_an_error_carries_its_path_line_and_hint(ws):
    (ws.root / ".agents/squads/research/bad.md").write_text("---\nrole: worker\nmax_retries: many\n---\nWork.\n")
    with pytest.raises(squads.SquadsError) as caught:
        ws.compile("research/bad")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.kind, error.path, error.line) == ("file", Path(".agents/squads/research/bad.md"), 3)
    assert error.hint and error.hint in str(error) and "bad.md:3: " in str(error)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda ws: ws.compile("research/analist"), "did you mean"),
        (lambda ws: ws.compile(ANALYST, max_tokens=-1), "not a number of tokens"),
        (lambda ws: squads.fit([squads.Layer("a", "b", keep="middle")], 99, "gpt-4o"), "middle"),
        (lambda ws: ws.run(ANALYST, budgit="$1"), "budgit"),
        (lambda ws: ws.run(ANALYST, budget=0.5), "dollars or cents"),
        (lambda ws: ws.run(ANALYST, budget=float("nan")), "range"),
        (lambda ws: ws.diff(ANALYST, max_token=5), "max_token"),
        (lambda ws: squads.Workspace(ws.root, settings={"cost_cieling": 1}), "cost_ceiling"),
    ],
)
def test_a_mistake_in_a_call_is_named(ws, mistake, words):
    with pytest.raises((squads.SquadsError, TypeError), match=words):
        mistake(ws)


def test_settings_given_in_code_apply_and_survive_pickling(ws):
    ws = pickle.loads(pickle.dumps(squads.Workspace(ws.root, settings={"model": "gpt-4"}, env={})))
    ctx = pickle.loads(pickle.dumps(ws.compile(ANALYST)))
    assert ctx.tokenizer == "cl100k_base" and ctx.text == ws.compile(ANALYST).text


def test_the_hint_of_an_operation_names_its_parameter(ws):
    with pytest.raises(squads.SquadsError) as caught:
        ws.squad_add("research")
    assert "give `force` to" in caught.value.hint


def test_the_inbox_lists_a_blocked_task_until_it_is_dismissed(ws):
    ws.task_block(ws.task_add("Renew the domain").id, "The card has expired")
    [item] = ws.inbox(since="3d").needs_you
    assert (item.kind, item.reason) == ("blocked_task", "The card has expired")
    assert item.next in ws.inbox().text
    ws.inbox_dismiss(item.id)
    assert not ws.inbox().needs_you
