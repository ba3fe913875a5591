"""The support agent of the README and of the examples, against a server that speaks as OpenAI's does."""

import json
import runpy

import pytest
from servers import openai
from test_examples import ROOT, run_code_of


@pytest.fixture
def requests(monkeypatch):
    """Those of a model that looks A7 up, and then answers with what it was told."""
    heard = []

    def reply(request):
        heard.append(request)
        last = request["messages"][-1]
        if last["role"] == "tool":
            return json.dumps({"reply": last["content"], "needs_human": False})
        function = {"name": "lookup_order", "arguments": '{"number": "A7"}'}
        return {"index": 0, "id": f"call_{len(heard)}", "type": "function", "function": function}

    with openai(reply) as variables:
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        yield heard


def test_the_readmes_code_runs(requests, tmp_path):
    ran = run_code_of("README.md", tmp_path)
    assert ran.returncode == 0 and "A7 was shipped" in ran.stdout, ran.stderr
    assert requests[0]["response_format"]["json_schema"]["schema"]["required"] == ["reply", "needs_human"]


# The last FastAPI for Python 3.10 imports a module that OpenTelemetry has since renamed.
@pytest.mark.filterwarnings("ignore:The opentelemetry._logs module:DeprecationWarning")
def test_behind_fastapi_each_customer_has_their_own_orders_history_and_memory(requests, tmp_path, monkeypatch):
    from fastapi.testclient import TestClient

    monkeypatch.chdir(tmp_path)
    with TestClient(runpy.run_path(str(ROOT / "examples/python/support.py"))["app"]) as client:

        def say(customer, text):
            return client.post("/chat", json={"text": text}, headers={"customer": customer}).json()

        assert say("42", "I live in Elm Street. Where is A7?") == {"reply": "shipped on Monday", "needs_human": False}
        assert "no such order" in say("43", "Where is A7?")["reply"] and "Elm" not in str(requests[-1])
        say("42", "And now?")
    memory, first_words = requests[-1]["messages"][1]["content"]
    assert "Elm Street" in memory["text"] and first_words["text"] == "I live in Elm Street. Where is A7?"
