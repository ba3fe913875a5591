// Plans, fans out and judges. Kill it and start it again, and no answer is paid for twice. It needs OPENAI_API_KEY.

import { writeFile } from "node:fs/promises";
import { Agent, Workspace } from "squads";
import { z } from "zod";

const Plan = z.object({ angles: z.array(z.string()) });
const Verdict = z.object({ best: z.int() });

const jobs = { planner: "You plan reports.", writer: "You write one page.", judge: "You pick the best draft." };
const agents = Object.entries(jobs).map(([name, job]) => new Agent(`app/${name}`, job));
const ws = Workspace.open("state", { agents });

await ws.flow("report-7", { model: "gpt-5.5", budget: "2usd" }, async (flow) => {
  const plan = await flow.step("plan", "app/planner", {
    task: "Three angles on why tea sales fell.",
    outputType: Plan,
  });
  const drafts = await Promise.all(plan.value.angles.map((task, n) => flow.step(`draft-${n}`, "app/writer", { task })));
  const numbered = drafts.map((draft, n) => `Draft ${n}:\n${draft.output}`).join("\n\n");
  const verdict = await flow.step("judge", "app/judge", { task: numbered, outputType: Verdict });
  await flow.effect("save", () => writeFile("report.md", drafts[verdict.value.best].output));
});
