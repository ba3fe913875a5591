import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { createServer } from "node:net";
import { resolve } from "node:path";
import test from "node:test";
import { Worker } from "node:worker_threads";
import { ANALYST, starter } from "./support.mjs";

const COMMAND = resolve("node_modules/.bin/squads");
const script = (ws, provider) =>
  `require("squads").Workspace.open(${JSON.stringify(ws.root)}).run("${ANALYST}", { provider: ${provider} })`;

test("the process lives until its run ends, and no longer", (t) => {
  const code = `${script(starter(t), '() => "Fine."')}.then((run) => console.log(run.status))`;
  const child = spawnSync(process.execPath, ["-e", code], { encoding: "utf8", timeout: 30_000 });
  assert.deepEqual([child.status, child.stdout], [0, "done\n"]);
});

test("the process can exit in the middle of a run", (t) => {
  const child = spawnSync(process.execPath, ["-e", script(starter(t), "() => process.exit(7)")], { timeout: 30_000 });
  assert.equal(child.status, 7);
});

test("a run is cancelled when its worker thread ends", { timeout: 30_000 }, async (t) => {
  const ws = starter(t);
  await once(new Worker(script(ws, "() => process.exit()"), { eval: true }), "exit");
  while (ws.runs().runs[0].status === "running") await new Promise((wake) => setTimeout(wake, 10));
  assert.equal(ws.runs().runs[0].status, "cancelled");
});

test("the command has the binary's exit codes and the package's version", (t) => {
  const cwd = starter(t).root;
  const run = (...words) => spawnSync(COMMAND, words, { cwd, encoding: "utf8" });
  assert.equal(run("--version").stdout, `squads ${createRequire(import.meta.url)("squads/package.json").version}\n`);
  assert.equal(run("run", ANALYST, "--rehearse").status, 0);
  assert.equal(run("context", "research/nobody").status, 2);
});

for (const signal of ["SIGINT", "SIGTERM"]) {
  test(`${signal} makes the command cancel its run`, async (t) => {
    const ws = starter(t);
    const server = createServer((socket) => socket.resume()).listen(0, "127.0.0.1");
    t.after(() => server.close());
    await once(server, "listening");
    const url = `http://127.0.0.1:${server.address().port}/v1`;
    const env = { PATH: process.env.PATH, OPENAI_BASE_URL: url, OPENAI_API_KEY: "dummy" };
    const words = ["run", ANALYST, "--provider", "openai-api", "--model", "gpt-4o"];
    const child = spawn(COMMAND, words, { cwd: ws.root, env, stdio: "ignore" });
    server.once("connection", () => child.kill(signal));
    assert.deepEqual(await once(child, "exit"), [130, null]);
    assert.equal(ws.runs().runs[0].status, "cancelled");
  });
}

test("runs that providers start do not queue behind the runs that wait for them", (t) => {
  const code = `
    const ws = require("squads").Workspace.open(${JSON.stringify(starter(t).root)}, { env: {} });
    const run = (answer) => ws.run("${ANALYST}", { provider: Object.assign(answer, { free: true }), remember: false });
    const outer = () => run(async () => (await run(() => "Fine.")).output);
    Promise.all(Array.from({ length: 30 }, outer)).then((runs) => console.log(...new Set(runs.map((it) => it.output))));`;
  const line = ["-c", 'ulimit -n 200 && exec "$0" -e "$1"', process.execPath, code];
  assert.equal(spawnSync("/bin/sh", line, { encoding: "utf8", timeout: 30_000 }).stdout, "Fine.\n");
});
