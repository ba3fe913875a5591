"""Checked by mypy and never run. Each `ignore` marks a mistake that the types must catch."""

from pathlib import Path

from typing_extensions import assert_type

import squads


async def use(ws: squads.Workspace) -> None:
    assert_type(ws.compile("a/b", workdir=Path("code")).layers[0].tokens, int)
    assert_type(ws.goal_set("research", "Ship").number, int)
    assert_type((await ws.run_async("a/b", provider=lambda request: request.system)).cost, float | None)
    async for event in ws.start_run("a/b", remember=False):
        if event.type == "text":
            assert_type(event.text, str)
    ws.run("a/b", budgit="$1")  # type: ignore[call-arg]
    ws.goal_set("research")  # type: ignore[call-arg]
    squads.Layer("log", "", keep="middle")  # type: ignore[arg-type]
