// One unattended night on the template as `init` writes it, and the morning after.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { write } from "./model.mjs";
import { mending, project, SQUAD } from "./project.mjs";

test("three issues become two pull requests and one could-not, through a kill and a review", async (t) => {
  let autopilot;
  let isKilled = false;
  const killing = async () => {
    isKilled = autopilot.child.kill("SIGKILL");
    await autopilot;
    return "Too late.";
  };
  const fixer = (turn) => {
    if (turn.isFollowUp) return [write("NEWS.md", "sub subtracts.\n"), "Noted.\n\n**Commit:** Tell of the fix"];
    if (turn.issue === 3) return ["I cannot reproduce it.\n\nStatus: BLOCKED - which input crashes it?"];
    const [call, answer] = mending(turn.issue === 1 ? "sub" : "mul", turn);
    return [call, turn.issue === 2 && !turn.wantsTest && !isKilled ? killing : answer];
  };
  const { github, squads, turns, edit, put, git, checkout } = await project(t, { fixer });
  for (const title of ["sub adds", "mul adds", "It crashes"]) github.open(title, "See the title.");
  git("switch", "--create", "mine");
  put("calc.sh", "half done");
  const before = checkout();

  autopilot = squads("autopilot");
  assert.equal((await autopilot).code, "SIGKILL");
  await squads("autopilot", "--once");
  const { output } = await squads("runs", (await squads("runs")).runs[0].id);
  assert.match(output, /#2 mul adds: https:.*#3 It crashes: could not.*issue #3, triage/s);
  assert.doesNotMatch(output, /Skipped/);
  assert.deepEqual(github.pulls.map(({ body }) => body.split("\n")[0]).sort(), ["Closes #1", "Closes #2"]);
  assert.equal(turns.filter(({ issue }) => issue === 1).length, 3);
  assert.deepEqual([checkout(), git("worktree", "list").split("\n").length], [before, 1]);

  const morning = await squads("inbox");
  assert.deepEqual(
    morning.needs_you.map(({ kind }) => kind),
    ["pull_request", "pull_request", "issue"],
  );
  assert.match(morning.text, /could not resolve issue #3: It crashes .*\n {2}Why: .*which input crashes it\?/);

  const [sub, mul] = ["#1", "#2"].map((issue) => github.pulls.find(({ body }) => body.includes(issue)));
  github.review(sub, "owner", "Add a line to NEWS.md.");
  mul.state = "MERGED";
  github.issues[1].state = "CLOSED";
  // Under another name it is due at once.
  edit(SQUAD, "name: issues", "name: later");
  await squads("autopilot", "--once");
  assert.equal(github.git("show", `${sub.headRefName}:NEWS.md`), "sub subtracts.");
  assert.deepEqual(
    (await squads("inbox")).needs_you.map(({ url }) => url),
    [sub.url, "https://github.com/acme/calc/issues/3"],
  );
});

test("a running autopilot pushes a change to CI once it is approved", async (t) => {
  const ci = write(".github/workflows/ci.yml", "on: push\n");
  const { github, squads } = await project(t, {
    fixer: (turn) => [ci].slice(turn.wantsTest).concat(mending("sub", turn)),
  });
  github.open("sub adds", "");
  const autopilot = squads("autopilot");
  const until = async (kind) => {
    for (;;) {
      const { needs_you } = await squads("inbox");
      const item = needs_you.find((item) => item.kind === kind);
      if (item) return item;
      await setTimeout(200);
    }
  };
  const { approval } = await until("approval");
  assert.equal(github.pulls.length, 0);
  await squads("approve", approval);
  assert.equal((await until("pull_request")).url, github.pulls[0].url);
  autopilot.child.kill();
  await autopilot;
});

test("init finds the test command, and says what a project's other agents lack", async (t) => {
  const { squads, put, read } = await project(t, {});
  const projects = {
    rust: [{ "Cargo.toml": "", "package.json": "{}" }, "cargo test", "cargo fetch"],
    node: [
      { "package.json": '\ufeff{"scripts": {"test": "vitest"}}', "pnpm-lock.yaml": "" },
      "pnpm test",
      "pnpm install",
    ],
    python: [{ "setup.py": "", "requirements-dev.txt": "" }, ".venv/bin/python -m pytest", "-r requirements-dev.txt"],
  };
  for (const [name, [files, line, setup]] of Object.entries(projects)) {
    for (const [file, text] of Object.entries(files)) put(`${name}/${file}`, text);
    await squads("-C", name, "init", "--template", "engineering");
    const { findings } = await squads("-C", name, "doctor");
    const said = findings.map(({ message }) => message).join("\n");
    assert.ok(said.includes(`the routine issues runs \`${line}\``) && said.includes(setup), said);
    assert.match(said, /pull requests go to github.com\/acme\/calc/);
  }

  put("bare/package.json", '{"scripts": {"test": "echo \\"Error: no test specified\\" && exit 1"}}');
  put("bare/.claude/agents/builder.md", "---\nname: builder\ntools: Read, Bash, Task, mcp__db__query\n---\nYou build.");
  put("bare/.claude/agents/reader.md", "---\nname: reader\ntools: Read, Grep\n---\nYou read.");
  const [command, agents] = (await squads("-C", "bare", "init", "--template", "engineering")).notes;
  assert.match(command, /No test command was found/);
  assert.match(read(`bare/${SQUAD}`), /verify: \[\]/);
  assert.match(agents, /builder: its shell only reads.*\.mcp\.json.*cannot give it: `Task`\n- reader: needs no grant/);
});
