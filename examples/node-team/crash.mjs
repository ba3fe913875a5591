// Reports a bug to the service, kills it while the developer is at work, and starts it again.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

const folder = await mkdtemp(join(tmpdir(), "squads-"));
const said = [];

/** Runs the service while `use` does, and then kills it. `until` gives the rest of its next line with a given start. */
async function withService(use) {
  const script = fileURLToPath(new URL("service.mjs", import.meta.url));
  const child = spawn(process.execPath, [script, folder], { stdio: ["ignore", "pipe", "inherit"], timeout: 120_000 });
  const exited = once(child, "exit");
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  async function until(start) {
    for (let line = await lines.next(); !line.done; line = await lines.next()) {
      console.log(line.value);
      said.push(line.value);
      if (line.value.startsWith(start)) return line.value.slice(start.length);
    }
    throw new Error(`the service ended before it said "${start}"`);
  }
  try {
    return await use(await until("listening on "), until);
  } finally {
    child.kill("SIGKILL");
    await exited;
  }
}

try {
  await withService(async (address, until) => {
    await fetch(`${address}/bugs`, { method: "POST", body: "The login button does nothing in Safari." });
    await until("asking team/developer, turn 2");
  });
  console.log("-- killed --");
  const outcomes = await withService(async (address, until) => {
    await until("team/manager: done");
    return (await fetch(`${address}/outcomes`)).json();
  });
  assert.deepEqual(
    outcomes.map((mail) => mail.subject),
    ["Login is fixed"],
  );
  assert.equal(said.filter((line) => line === "asking team/developer, turn 1").length, 1, "a call was made again");
} finally {
  await rm(folder, { recursive: true });
}
