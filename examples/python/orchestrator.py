"""An orchestrator with a provider and a layer of its own: the analyst reads today's prices, and the lead its report.

It needs no key and works in a temporary folder.
"""

import sys
import tempfile

import squads


def price_reader(request: squads.Request) -> str:
    """Stands in for a client of your model: it repeats the last line of its prompt that names a price."""
    lines = [line for message in request.messages for line in message.content.splitlines() if "a seat" in line]
    return lines[-1] if lines else "I saw no price."


with tempfile.TemporaryDirectory() as folder:
    squads.Workspace.init(folder)
    ws = squads.Workspace(folder)

    news = "The rival's team plan now costs $12 a seat."
    for agent, task in [("research/analyst", "Scan prices"), ("product/lead", "Decide on our price")]:
        layers = [squads.Layer("news", news, pinned=True)]
        run = ws.start_run(agent, task=task, layers=layers, provider=price_reader, model="gpt-5.5", budget="$1")
        for event in run:
            if event.type == "step_started":
                print(f"{event.agent} reads {event.prompt_tokens} tokens")
        result = run.wait()
        if result.status != "done":
            sys.exit(f"{agent} ended as {result.status}: {result.error}")
        news = result.output
    print(news)
