// Functions as tools, and the agents that are defined in code with them.
"use strict";

const { checkKeys } = require("./convert");
const { SquadsError } = require("./errors");
const { Schema } = require("./schemas");

/** @import { AgentOptions, ToolContext, ToolOptions } from "./index" */

const KEYS = ["name", "description", "parameters", "execute", "readOnly", "approval"];
const NO_PARAMETERS = { type: "object", additionalProperties: false };

class Tool {
  #options;
  #schema;

  /** @param {ToolOptions<any>} options */
  constructor(options) {
    checkKeys("tool", options, KEYS);
    const { name, description = "", parameters = NO_PARAMETERS, execute, readOnly, approval } = options;
    if (typeof name !== "string" || typeof execute !== "function") {
      throw new SquadsError({ message: "a tool needs a `name`, and a function as `execute`" });
    }
    this.name = name;
    this.#options = options;
    this.#schema = new Schema(`\`parameters\` of the tool \`${name}\``, parameters);
    this.described = {
      name,
      description,
      parameters: this.#schema.json,
      read_only: Boolean(readOnly),
      approval: Boolean(approval),
      checks_arguments: this.#schema.checksItself,
    };
  }

  /**
   * What the model is told: text as it is, and anything else as JSON.
   * @param {unknown} given
   * @param {ToolContext} context
   */
  async call(given, context) {
    const result = await this.#options.execute(await this.#schema.read(given), context);
    return typeof result === "string" ? result : (JSON.stringify(result, inJson) ?? null);
  }

  /**
   * @param {unknown} given
   * @param {ToolContext} context
   */
  async asksApproval(given, context) {
    const [read, { approval }] = [await this.#schema.read(given), this.#options];
    // Only a plain no goes without a person, so that a forgotten `return` approves nothing.
    return typeof approval !== "function" || (await approval(read, context)) !== false;
  }
}

/**
 * JSON would write a map or a set as `{}`, and refuse a big integer.
 * @param {string} _
 * @param {unknown} value
 */
function inJson(_, value) {
  if (value instanceof Map) return Object.fromEntries(value);
  if (value instanceof Set) return [...value];
  return typeof value === "bigint" ? String(value) : value;
}

/** @param {ToolOptions<any>} options */
const tool = (options) => new Tool(options);

/**
 * @param {unknown} given
 * @returns {Tool[]}
 */
function checkedTools(given) {
  if (Array.isArray(given) && given.every((each) => each instanceof Tool)) return given;
  throw new SquadsError({ message: "`tools` is a list of tools", hint: "make each with `tool({ name, execute })`" });
}

class Agent {
  /**
   * @param {string} address
   * @param {string} instructions
   * @param {AgentOptions} options
   */
  constructor(address, instructions, options = {}) {
    const slash = address.lastIndexOf("/");
    const names = { id: address.slice(slash + 1), squad: address.slice(0, Math.max(slash, 0)) };
    Object.assign(this, options, names, { body: instructions });
  }
}

/**
 * The agents with names in place of their tools, and those tools.
 * @param {any[]} given
 */
function withoutTools(given) {
  const isName = (/** @type {unknown} */ listed) => typeof listed === "string";
  const listed = given.flatMap((agent) => agent.tools ?? []);
  const tools = checkedTools([...new Set(listed)].filter((each) => !isName(each)));
  const named = (/** @type {any[]} */ own) => own.map((each) => (isName(each) ? each : each.name));
  const agents = given.map((agent) => (Array.isArray(agent.tools) ? { ...agent, tools: named(agent.tools) } : agent));
  return { agents, tools };
}

module.exports = { Agent, Tool, checkedTools, tool, withoutTools };
