"""Prints the seconds that LangGraph takes for a chain of instant steps, each checkpointed to SQLite before the next."""

import sys
import time
from pathlib import Path
from typing import TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph


class State(TypedDict):
    passed: int


def pass_on(state: State) -> State:
    return {"passed": state["passed"] + 1}


def main(steps: int, folder: Path) -> None:
    # One node in a loop. With a node for each step, LangGraph's checkpoints grow with the chain and it is far slower.
    graph = StateGraph(State)
    graph.add_node("link", pass_on)
    graph.add_edge(START, "link")
    graph.add_conditional_edges("link", lambda state: "link" if state["passed"] < steps else END)
    with SqliteSaver.from_conn_string(str(folder / "checkpoints.sqlite")) as saver:
        chain = graph.compile(checkpointer=saver)
        config = {"configurable": {"thread_id": "chain"}, "recursion_limit": steps + 1}
        began = time.perf_counter()
        result = chain.invoke({"passed": 0}, config, durability="sync")
        print(time.perf_counter() - began)
    assert result["passed"] == steps


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
