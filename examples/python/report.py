"""Plans, fans out and judges. Kill it and start it again, and no answer is paid for twice. It needs OPENAI_API_KEY."""

import asyncio
from pathlib import Path

from pydantic import BaseModel

import squads


class Plan(BaseModel):
    angles: list[str]


class Verdict(BaseModel):
    best: int


jobs = {"planner": "You plan reports.", "writer": "You write one page.", "judge": "You pick the best draft."}
ws = squads.Workspace("state", agents=[squads.Agent(f"app/{name}", job) for name, job in jobs.items()])


async def main() -> None:
    async with ws.flow("report-7", model="gpt-5.5", budget="2usd") as flow:
        plan = await flow.step("plan", "app/planner", task="Three angles on why tea sales fell.", output_type=Plan)
        assert plan.value
        writing = [flow.step(f"draft-{n}", "app/writer", task=angle) for n, angle in enumerate(plan.value.angles)]
        drafts = [draft.output for draft in await asyncio.gather(*writing)]
        numbered = "\n\n".join(f"Draft {n}:\n{draft}" for n, draft in enumerate(drafts))
        verdict = await flow.step("judge", "app/judge", task=numbered, output_type=Verdict)
        assert verdict.value
        best = drafts[verdict.value.best]
        await flow.effect("save", lambda: Path("report.md").write_text(best, encoding="utf-8"))


asyncio.run(main())
