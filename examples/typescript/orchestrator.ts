// An orchestrator with a provider and a layer of its own: the analyst reads today's prices, and the lead its report.
// It needs no key and works in a temporary folder.

import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Provider, Workspace } from "squads";

/** Stands in for a client of your model: it repeats the last line of its prompt that names a price. */
const priceReader: Provider = async ({ messages }) => {
  const lines = messages.flatMap((message) => message.content.split("\n"));
  return lines.filter((line) => line.includes("a seat")).at(-1) ?? "I saw no price.";
};

const folder = await mkdtemp(join(tmpdir(), "squads-"));
try {
  Workspace.init(folder);
  const ws = Workspace.open(folder);

  let news = "The rival's team plan now costs $12 a seat.";
  for (const [agent, task] of [
    ["research/analyst", "Scan prices"],
    ["product/lead", "Decide on our price"],
  ]) {
    const run = ws.startRun(agent, {
      task,
      layers: [{ name: "news", text: news, pinned: true }],
      provider: priceReader,
      model: "gpt-5.5",
      budget: "$1",
      signal: AbortSignal.timeout(60_000),
    });
    for await (const event of run) {
      if (event.type === "step_started") console.log(`${event.agent} reads ${event.promptTokens} tokens`);
    }
    const result = await run.result;
    if (result.status !== "done") throw new Error(`${agent} ended as ${result.status}: ${result.error?.message}`);
    news = result.output;
  }
  console.log(news);
} finally {
  await rm(folder, { recursive: true });
}
