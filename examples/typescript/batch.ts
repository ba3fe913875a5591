// Labels 500 reviews for at most $2. Kill it and start it again, and it goes on. It needs OPENAI_API_KEY.

import { Agent, Workspace } from "squads";
import { z } from "zod";

const Label = z.object({ mood: z.enum(["glad", "angry"]) });

const reviews = Array.from({ length: 500 }, (_, number) => `Order ${number} came ${number % 5 ? "late" : "early"}.`);

const labeller = new Agent("shop/labeller", "You say what mood a review is in.", { model: "gpt-5.4-mini" });
const ws = Workspace.open("state", { agents: [labeller] });
const rows = await ws.map("shop/labeller", reviews, {
  outputType: Label,
  id: "reviews",
  concurrency: 16,
  budget: "2usd",
});
console.log(rows.status, rows.filter((row) => row.value?.mood === "angry").length, "angry");
