// A flow of the program's own. Its body is plain code, whose steps and effects are journaled.
"use strict";

const { inspect } = require("node:util");
const { SquadsError, guarded } = require("./errors");
const { Flows, start } = require("./flows");
const { Run } = require("./run");

/** @import { Launcher } from "./flows" */
/** @import { Flows as Methods, RunOptions } from "./index" */

class Flow {
  #part;

  /** @param {(name: string) => Launcher} part */
  constructor(part) {
    this.#part = part;
  }

  /** @param {string} name */
  child(name) {
    return /** @type {Methods} */ (/** @type {unknown} */ (new Flows(this.#part(name))));
  }

  /**
   * @param {string} name
   * @param {Parameters<Methods["run"]>} args
   */
  async step(name, ...args) {
    const result = await this.child(name).run(...args);
    if (result.error) throw new SquadsError(result.error);
    return result;
  }

  /**
   * @param {string} name
   * @param {Parameters<Methods["map"]>} args
   */
  async map(name, ...args) {
    const rows = await this.child(name).map(...args);
    if (rows.error && rows.status !== "failed") throw new SquadsError(rows.error);
    return rows;
  }

  /**
   * @param {string} name
   * @param {() => unknown} act
   */
  async effect(name, act) {
    const run = start({ launch: this.#part(name).launch, tools: [] }, "effect", [], true);
    try {
      for await (const event of run) {
        if (event.type === "question") run.reply(event.key, kept(name, await act()));
      }
    } finally {
      run.cancel();
      // Its name is free for another try only once it has ended.
      await run.result.catch(() => {});
    }
    return JSON.parse((await run.result).output);
  }
}

/**
 * The effect has happened, so it goes on record even if its value cannot.
 * @param {string} name
 * @param {unknown} value
 */
function kept(name, value) {
  try {
    return JSON.stringify(value) ?? "null";
  } catch (error) {
    process.emitWarning(`the effect \`${name}\` gives null, since its value is no JSON: ${error}`);
    return "null";
  }
}

/**
 * Starts or resumes a flow, and gives what its `body` returns.
 * @param {Launcher} workspace
 * @param {RunOptions} options
 * @param {(flow: Flow) => unknown} body
 */
async function enter(workspace, { tools, ...options }, body) {
  // Functions go with each step, so that what they throw reaches its caller.
  const given = { tools, signal: options.signal };
  if (typeof options.provider === "function") {
    Object.assign(given, { provider: options.provider });
    options.provider = null;
  }
  /** @type {any} */
  let native;
  /** @type {Launcher["launch"]} */
  const launch = (...args) => {
    native = workspace.launch(...args);
    return native;
  };
  const run = start({ ...workspace, launch }, "flow", [options], true);
  for await (const event of run) if (event.type === "run_started") break;

  const flow = new Flow((name) => ({ ...workspace, given, launch: (...args) => native.startPart(name, ...args) }));
  let value;
  try {
    value = await Run.around(run, () => body(flow));
  } catch (exception) {
    guarded(() => native.end(JSON.stringify(problemOf(exception))));
    // The body's own exception says more.
    await run.result.catch(() => {});
    throw exception;
  }
  guarded(() => native.end("null"));
  await run.result;
  return value;
}

/** @param {unknown} exception */
function problemOf(exception) {
  const said = exception instanceof Error ? String(exception) : inspect(exception);
  return { kind: exception instanceof SquadsError ? exception.kind : "usage", message: `the flow threw ${said}` };
}

module.exports = { enter };
