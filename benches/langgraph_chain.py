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


def main(shape: str, steps: int, folder: Path) -> None:
    graph = StateGraph(State)
    if shape == "chain":
        graph.add_sequence([(f"link{number}", pass_on) for number in range(steps)])
    else:
        # Its best case, since checkpoints grow with the number of nodes.
        graph.add_node("link0", pass_on)
        graph.add_conditional_edges("link0", lambda state: "link0" if state["passed"] < steps else END)
    graph.add_edge(START, "link0")
    with SqliteSaver.from_conn_string(str(folder / f"{shape}.sqlite")) as saver:
        chain = graph.compile(checkpointer=saver)
        config = {"configurable": {"thread_id": "chain"}, "recursion_limit": steps + 1}
        began = time.perf_counter()
        result = chain.invoke({"passed": 0}, config, durability="sync")
        print(time.perf_counter() - began)
    assert result["passed"] == steps


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))
