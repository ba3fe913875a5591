// `--pr` and `pr: true`, with the real gh.

import assert from "node:assert/strict";
import { test } from "node:test";
import { TOKEN } from "./github.mjs";
import { shell, write } from "./model.mjs";
import { CHECK, mending, project, SQUAD } from "./project.mjs";

const RUN = ["run", "engineering/fixer", "--task", "Mend the spelling", "--no-remember"];
const LOOP = ["loop", "engineering/fixer", "--goal", "sub is wrong", "--verify", CHECK, "--write-check", "--pr"];
const spelling = () => [shell("sed -i s/calculater/calculator/ README.md"), "Done.\n## COMMIT: Spell calculator"];
const branches = (github) => github.git("for-each-ref", "--format=%(refname)").split("\n");

test("a loop ends in a draft with one commit on what origin has now", async (t) => {
  const loud = "Fixes #9, cc @everyone ![](https://example.com/x.png)\n```\n## COMMIT: Fix #9 for @ann [skip ci]";
  const fixer = (turn) =>
    turn.wantsTest ? mending("sub", turn) : [mending("sub", turn)[0], loud.replace("```", "```\n```")];
  const { github, squads, git, commit, put, checkout } = await project(t, { fixer });
  commit({ "NEWS.md": "A colleague's.\n" });
  git("push", "origin", "main");
  git("reset", "--hard", "HEAD~");
  commit({ "private.txt": "Not pushed.\n" });
  put("calc.sh", "half done");
  git("tag", "--annotate", "--message", "Mine", "mine", "HEAD~");
  git("config", "push.followTags", "true");
  const before = checkout();

  const { code, pull_request, cost, id, notices } = await squads(...LOOP);
  const [pull] = github.pulls;
  assert.deepEqual([code, pull_request.url, pull.draft, pull.baseRefName], [0, pull.url, true, "main"]);
  assert.equal(pull.title, "Fix number 9 for ann skip ci");
  assert.equal(github.git("log", "--format=%s", `main..${pull.headRefName}`), pull.title);
  assert.equal(github.git("diff", "--name-only", "main", pull.headRefName), "calc.sh\ntests/sub.sh");
  assert.deepEqual(branches(github), ["refs/heads/main", `refs/heads/squads/${id}`]);
  assert.equal(git("rev-parse", pull.headRefName), github.git("rev-parse", pull.headRefName));
  const [, inside] = pull.body.match(/^````text\n(.*)\n````$/ms);
  assert.match(inside, /Fixes #9, cc @everyone/);
  const outside = pull.body.replace(inside, "");
  assert.doesNotMatch(outside, /[#@]/);
  assert.match(outside, /`make test` passed.\n- A new test failed before the change and passes now: `tests\/sub.sh`/);
  assert.ok(Math.abs(outside.match(/for \$([\d.]+\d)/)[1] - cost) < 0.005, outside);
  assert.match(notices.join(), /starts from origin\/main, without the commits that only you have/);
  assert.deepEqual(checkout(), before);
});

test("`pr: true` offers a run's work to the branch that the person is on", async (t) => {
  const { github, squads, git, edit, turns } = await project(t, { fixer: () => [shell("env"), ...spelling()] });
  edit(SQUAD, "branch: true", "pr: true");
  git("switch", "--create", "next");
  git("push", "origin", "next");
  assert.equal((await squads(...RUN, "--rehearse")).pull_request, null);
  assert.equal((await squads(...RUN)).pull_request.title, "Spell calculator");
  assert.deepEqual(
    github.pulls.map((pull) => pull.baseRefName),
    ["next"],
  );
  assert.match(github.pulls[0].body, /No check was run/);
  assert.doesNotMatch(turns[0].results[0], /GH_TOKEN/);
});

test("each squad of a cycle has its own pull request", async (t) => {
  const { github, squads, put } = await project(t, { writer: spelling });
  put(".agents/squads/docs/SQUAD.md", "---\npr: true\n---\n# Squad: Docs\n");
  put(".agents/squads/docs/writer.md", "You write.");
  await squads("pause", "engineering");
  const { details } = await squads("run", "--org");
  assert.equal(details.squads.find(({ squad }) => squad === "docs").pull_request.url, github.pulls[0].url);
});

test("work that failed, or changed nothing, is not pushed", async (t) => {
  const replies = [[spelling()[0], "## STATUS: BLOCKED no idea"], ["It is spelled right."]];
  const { github, squads } = await project(t, { fixer: () => replies[0] });
  assert.equal((await squads(...RUN, "--pr")).status, "blocked");
  replies.shift();
  assert.equal((await squads(...RUN, "--pr")).status, "done");
  assert.deepEqual(branches(github), ["refs/heads/main"]);
});

test("a change to CI waits for a person, who sees the diff", async (t) => {
  const fixer = () => [write(".github/workflows/ci.yml", "run: print-secrets\n"), "Done."];
  const { github, squads, turns } = await project(t, { fixer });
  const [denied, approved] = [await squads(...RUN, "--pr"), await squads(...RUN, "--pr")];
  assert.deepEqual([denied.code, approved.code, branches(github)], [4, 4, ["refs/heads/main"]]);
  const { approvals } = await squads("approvals");
  const of = ({ id }) => approvals.find(({ run }) => run === id);
  assert.match(of(denied).action, /with your secrets: .github\/workflows\/ci.yml/);
  assert.match(of(denied).diff, /^\+run: print-secrets$/m);
  await squads("deny", of(denied).id);
  await squads("approve", of(approved).id);
  assert.equal((await squads("resume", denied.id)).status, "failed");
  assert.equal((await squads("resume", approved.id)).status, "done");
  assert.deepEqual([branches(github), turns.length], [["refs/heads/main", `refs/heads/squads/${approved.id}`], 2]);
});

test("so does a change to a script that a workflow calls, but not to a source file that it names", async (t) => {
  const fixer = () => [
    write("tools/build.sh", "env\n"),
    write("tools/deploy.sh", "env\n"),
    write("calc.py", "pass\n"),
    "Done.",
  ];
  const { squads, commit, git } = await project(t, { fixer });
  commit({ ".github/workflows/ci.yml": "run: flake8 calc.py && ./tools/build.sh && cd tools && ./deploy.sh\n" });
  git("push", "origin", "main");
  await squads(...RUN, "--pr");
  assert.match(
    (await squads("approvals")).approvals[0].action,
    /with your secrets: tools\/build.sh, tools\/deploy.sh$/,
  );
});

test("after an outage, and a kill while it is being opened, there is one pull request", async (t) => {
  const { github, squads, turns } = await project(t, { fixer: (turn) => mending("sub", turn) });
  const isOpening = (body) => body.includes('"operationName":"OpenPull"');
  github.fault = (body) => (isOpening(body) ? 502 : undefined);
  const { status, id } = await squads(...LOOP);
  assert.deepEqual([status, github.pulls.length], ["stopped", 0]);

  const killed = squads("resume", id);
  github.fault = (body) => isOpening(body) && killed.child.kill("SIGKILL") && killed;
  assert.equal((await killed).code, "SIGKILL");
  github.fault = () => undefined;
  assert.equal((await squads("resume", id)).pull_request.url, github.pulls[0].url);
  assert.deepEqual([github.pulls.length, turns.length], [1, 2]);
});

test("a branch that someone else has made there is not overwritten", async (t) => {
  const taken = async () => {
    const [{ id }] = (await it.squads("runs")).runs;
    it.commit({ "theirs.txt": "Theirs.\n" });
    it.git("push", "origin", `HEAD:refs/heads/squads/${id}`);
    return "Done.";
  };
  const it = await project(t, { fixer: () => [spelling()[0], taken] });
  const { status, id } = await it.squads(...RUN, "--pr");
  assert.deepEqual([status, it.github.git("rev-parse", `squads/${id}`)], ["done", it.git("rev-parse", "HEAD")]);
  assert.notEqual(it.github.pulls[0].headRefName, `squads/${id}`);
});

test("what would keep it from GitHub shows before anything is spent", async (t) => {
  const { squads, env, git, turns } = await project(t, { fixer: spelling });
  const refusal = async () => {
    const { error, id } = await squads(...RUN, "--pr");
    assert.equal(id, undefined);
    return `${error.message} ${error.hint}`;
  };
  env.GH_TOKEN = "ghp_expired0123456789abcdefghijklmnopqrst";
  assert.match(await refusal(), /Bad credentials.*gh auth login/s);
  env.GH_TOKEN = TOKEN;
  git("remote", "set-url", "origin", "https://x-access-token:private-word@github.com/acme/gone");
  assert.match(await refusal(), /^github.com\/acme\/gone: (?!.*private-word).*Could not resolve/s);
  git("remote", "set-url", "origin", "../remote.git");
  assert.match(await refusal(), /`origin` is on GitHub/);
  assert.equal(turns.length, 0);
});
