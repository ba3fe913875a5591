// Checked by tsc and never run. Each `expect-error` marks a mistake that the types must catch.
import { fit, SquadsError, type Workspace } from "squads";

export async function use(ws: Workspace, error: unknown) {
  ws.compile("a/b", { maxTokens: 8000 }).layers[0].tokens satisfies number;
  ws.goalSet("research", "Ship").number satisfies number;
  const run = await ws.run("a/b", { provider: ({ system }) => ({ text: system, usage: { outputTokens: 1 } }) });
  run.cost satisfies number | null;
  if (error instanceof SquadsError) error.line satisfies number | null;
  // @ts-expect-error
  ws.run("a/b", { max_tokens: 1 });
  // @ts-expect-error
  ws.goalSet("research");
  // @ts-expect-error
  fit([{ name: "log", text: "", keep: "middle" }], { maxTokens: 1, model: "gpt-4o" });
}
