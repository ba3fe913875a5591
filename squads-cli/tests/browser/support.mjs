// A workspace with a scripted model, its board, and a browser. `scripts/test-board` sets the variables that it reads.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { json, text } from "node:stream/consumers";
import { after, before } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

export const PHONE = { width: 375, height: 740 };
export const MARKUP = "<script>window.hacked = 1</script><img src=x onerror='window.hacked = 1'>";

const browsersHome = mkdtempSync(join(tmpdir(), "browser-"));
let browser;
before(async () => {
  const env = { HOME: browsersHome, PATH: process.env.BROWSER_PATH };
  browser = await chromium.launch({ executablePath: process.env.CHROMIUM, env });
});
after(async () => {
  await browser.close();
  rmSync(browsersHome, { recursive: true, force: true, maxRetries: 5 });
});

/** The files of squads, from `{ "squad/agent": "its file" }`. */
export function team(agents) {
  const files = Object.entries(agents).flatMap(([address, file]) => [
    [`.agents/squads/${dirname(address)}/SQUAD.md`, `# Squad: ${dirname(address)}\n`],
    [`.agents/squads/${address}.md`, file],
  ]);
  return Object.fromEntries(files);
}

/**
 * Serves `script({ agent, task, results, stream })`, which gives a text or a `[tool, arguments]`.
 * `results` are those of the step's tool calls so far, and `stream` sends text ahead of the answer.
 */
async function scriptedModel(script) {
  const server = createServer(async (request, response) => {
    const { messages } = await json(request);
    if (!request.url.endsWith("/chat/completions")) return response.writeHead(404).end("Not Found");
    const agent = messages[0].content.match(/# Your role \((.+?)\)/)?.[1];
    const task = messages[1].content.split("# Your task").at(-1);
    const results = messages.filter(({ role }) => role === "tool").map(({ content }) => content);
    const send = (delta, finish, usage) =>
      response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason: finish }], usage })}\n\n`);
    response.setHeader("content-type", "text/event-stream");
    const answer = await script({ agent, task, results, stream: (content) => send({ content }) });
    const usage = { prompt_tokens: 4000 + 300 * (agent?.length ?? 0), completion_tokens: 700 };
    if (Array.isArray(answer)) {
      const call = { name: answer[0], arguments: JSON.stringify(answer[1]) };
      const calls = [{ index: 0, id: `call${results.length}`, type: "function", function: call }];
      send({ tool_calls: calls }, "tool_calls", usage);
    } else {
      send({ content: answer }, "stop", usage);
    }
    response.end("data: [DONE]\n\n");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server;
}

/** Makes a repository of `example` and `files`, and a page. The test fails if the page throws or asks another host. */
export async function setUp(t, { example, files = {}, script = () => "Done.", viewport }) {
  const home = mkdtempSync(join(tmpdir(), "board-"));
  const cwd = join(home, "tallyloaf");
  const model = await scriptedModel(script);
  const base = `http://127.0.0.1:${model.address().port}`;
  const env = { HOME: home, PATH: process.env.PATH, OPENAI_BASE_URL: base, SQUADS_PROVIDER: "openai-api" };
  const write = (path, content) => {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), content);
  };
  const git = (...words) => String(execFileSync("git", words, { cwd, env, stdio: "pipe" })).trim();
  if (example) cpSync(`examples/${example}`, cwd, { recursive: true });
  for (const [path, content] of Object.entries(files)) write(path, content);
  write("../.gitconfig", "[user]\nname = Tester\nemail = tester@example.com\n[init]\ndefaultBranch = main\n");
  for (const words of [["init"], ["add", "."], ["commit", "-m", "Start"]]) git(...words);

  const children = [];
  const start = (...words) => {
    const child = spawn(process.env.SQUADS, words, { cwd, env, stdio: ["ignore", "pipe", "pipe"] });
    children.push(Object.assign(child, { ended: once(child, "exit"), said: text(child.stderr) }));
    return child;
  };
  /** Runs a command to its end, and gives what it printed as JSON. */
  const squads = async (...words) => {
    const child = start(...words, "--json");
    const printed = await text(child.stdout);
    assert.ok(printed, await child.said);
    return JSON.parse(printed);
  };

  const context = await browser.newContext({ viewport: viewport ?? { width: 1280, height: 900 }, locale: "en-US" });
  const page = await context.newPage();
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.stack));
  // The page tells of a refused call itself.
  const isFault = (message) => message.type() === "error" && !message.text().startsWith("Failed to load resource");
  page.on("console", (message) => isFault(message) && problems.push(message.text()));
  const isOwn = (url) => ["127.0.0.1", ""].includes(new URL(url).hostname);
  page.on("request", (request) => isOwn(request.url()) || problems.push(request.url()));
  t.after(async () => {
    await context.close();
    for (const child of children) child.kill("SIGKILL");
    await Promise.all(children.map((child) => child.ended));
    model.closeAllConnections();
    model.close();
    rmSync(home, { recursive: true, force: true, maxRetries: 5 });
    assert.deepEqual(problems, []);
  });

  const startBoard = async (...words) => {
    const board = start("board", ...words);
    return Object.assign(board, { url: String((await once(board.stdout, "data"))[0]).trim() });
  };
  return {
    page,
    git,
    start,
    squads,
    write,
    startBoard,
    read: (path) => readFileSync(join(cwd, path), "utf8"),
    /** The topmost sheet. */
    sheet: page.locator("dialog[open]").last(),
    /** Waits for an element that holds all these texts, and gives it. */
    async see(selector, ...texts) {
      const found = texts.reduce((all, hasText) => all.filter({ hasText }), page.locator(selector)).first();
      await found.waitFor();
      return found;
    },
    async openBoard() {
      const board = await startBoard();
      await page.goto(board.url);
      return board;
    },
    async openCopy() {
      const { path } = await squads("board", "--export", "../copy.html");
      await page.goto(pathToFileURL(path).href);
      return readFileSync(path, "utf8");
    },
    async picture(name, fullPage = false) {
      const folder = process.env.SCREENSHOTS;
      if (!folder) return;
      // Lets new buttons settle.
      await page.waitForTimeout(1000);
      await page.screenshot({ path: join(folder, `${name}.png`), fullPage });
    },
  };
}

/** The button with just this name. */
export const button = (within, name) => within.getByRole("button", { name, exact: true });

/** A promise with the function that fulfils it. */
export function gate() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return Object.assign(opened, { open });
}
