// The examples that survive a kill, each killed while it waits for a model.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { openai } from "./servers.mjs";
import { scratch } from "./support.mjs";

/** Gives the second start's output, and the requests that were answered. */
async function killedAndStartedAgain(t, example, reply, isTime) {
  const [cwd, answered] = [scratch(t), []];
  const start = async (kills) => {
    const variables = await openai(t, ({ messages }) => {
      const sent = JSON.stringify(messages);
      if (kills && isTime(sent, answered)) started.child.kill("SIGKILL");
      else answered.push(sent);
      return reply(sent);
    });
    const file = fileURLToPath(new URL(`../${example}`, import.meta.url));
    const started = promisify(execFile)(process.execPath, [file], { cwd, env: { ...process.env, ...variables } });
    return started;
  };
  await assert.rejects(start(true), { signal: "SIGKILL" });
  return { ...(await start(false)), answered, cwd };
}

test("a batch killed halfway asks again only for rows that were under way", async (t) => {
  const label = (sent) => JSON.stringify({ mood: sent.includes("came late") ? "angry" : "glad" });
  const { stdout, answered } = await killedAndStartedAgain(t, "batch.js", label, (_, soFar) => soFar.length >= 250);
  assert.equal(stdout, "done 400 angry\n");
  assert.equal(new Set(answered).size, 500);
  assert.ok(answered.length <= 500 + 16, `${answered.length} calls`);
});

test("a flow killed before its verdict repeats no call", async (t) => {
  const reply = (sent) => {
    if (sent.includes("You plan")) return JSON.stringify({ angles: ["angle-price", "angle-weather", "angle-coffee"] });
    return sent.includes("You pick") ? '{"best": 2}' : `On ${sent.match(/angle-\w+/)}`;
  };
  const { answered, cwd } = await killedAndStartedAgain(t, "report.js", reply, (sent) => sent.includes("You pick"));
  assert.deepEqual([answered.length, new Set(answered).size], [5, 5]);
  assert.equal(readFileSync(join(cwd, "report.md"), "utf8"), "On angle-coffee");
});
