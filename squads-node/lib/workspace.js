// A folder of squads. Its operations and flows are made from the generated tables.
"use strict";

const { fileURLToPath } = require("node:url");
const { checkLayers } = require("./context");
const { camel, checkKeys, dump, fromCore, keysOf } = require("./convert");
const { SquadsError, guarded } = require("./errors");
const { Functions } = require("./functions");
const { command, native } = require("./native");
const { Run, inARun } = require("./run");
const { flows, operations } = require("./tables");
const { withoutTools } = require("./tools");

/** @import { Fields, Shape } from "./convert" */
/** @import { CompileOptions, Context, InitOptions, WorkspaceOptions } from "./index" */
/** @typedef {{ required: Fields, optional: Fields, output: Shape }} Method */

const COMPILE_OPTIONS = keysOf("CompileOptions");
const RUN_OPTIONS = [...keysOf("RunOptions"), "signal", "tools"];
/** The flows that take an `outputType`. */
const TYPED = ["run", "resume"];

/** @param {string | URL} folder */
const pathOf = (folder) => (folder instanceof URL ? fileURLToPath(folder) : folder);

class Workspace {
  #native;
  /** Those that agents in code have as their own. */
  #tools;
  /**
   * The last prompt of each agent, which the native module does not copy out again while it stays the same.
   * @type {Map<string, Context>}
   */
  #prompts = new Map();

  /**
   * @param {string | URL} folder
   * @param {WorkspaceOptions} options
   */
  constructor(folder = ".", options = {}) {
    const { agents, tools } = withoutTools(options.agents ?? []);
    const json = dump("WorkspaceOptions", { ...options, agents });
    this.#native = guarded(() => new native.Workspace(pathOf(folder), json, command));
    this.#tools = tools;
    /** @type {string} */
    this.root = this.#native.root;
  }

  /**
   * @param {string | URL} [folder]
   * @param {WorkspaceOptions} [options]
   */
  static open(folder, options) {
    return new Workspace(folder, options);
  }

  /**
   * @param {string | URL} folder
   * @param {InitOptions} options
   */
  static init(folder = ".", options = {}) {
    const written = guarded(() => native.init(pathOf(folder), dump("InitOptions", options)));
    return fromCore("Initialised", JSON.parse(written));
  }

  /**
   * @param {string} agent
   * @param {CompileOptions} options
   */
  compile(agent, options = {}) {
    checkKeys("compile", options, COMPILE_OPTIONS);
    checkLayers(options.layers ?? []);
    const { maxTokens, model, provider, task, workdir, layers } = options;
    /** @type {Context} */
    const context =
      guarded(() => this.#native.compile(agent, maxTokens, model, provider, task, workdir, layers)) ??
      this.#prompts.get(agent);
    this.#prompts.set(agent, context);
    return { ...context, layers: context.layers.map((layer) => ({ ...layer })) };
  }

  /**
   * @param {string} name
   * @param {Method} method
   * @param {unknown[]} given
   */
  #call(name, method, given) {
    const { parameters } = split(name, method, given, []);
    return fromCore(method.output, JSON.parse(guarded(() => this.#native.call(name, dumpOwn(method, parameters)))));
  }

  /**
   * @param {string} name
   * @param {Method} method
   * @param {unknown[]} given
   * @param {boolean} keepsEvents
   */
  #start(name, method, given, keepsEvents) {
    const sharedKeys = TYPED.includes(name) ? [...RUN_OPTIONS, "outputType"] : RUN_OPTIONS;
    const { parameters, shared } = split(name, method, given, sharedKeys);
    const { signal, tools, outputType, ...options } = shared;
    signal?.throwIfAborted();
    if (inARun.getStore()) options.nested = true;
    const provider = typeof options.provider === "function" ? options.provider : undefined;
    const functions = new Functions({ provider, tools, outputType }, this.#tools);
    // A resumed run keeps the schema that it was started with.
    if (functions.outputType && name !== "resume") {
      if (parameters.outputSchema)
        throw new SquadsError({ message: "give `outputType` or `outputSchema`, and not both" });
      parameters.outputSchema = functions.outputType.json;
    }
    const json = dump("RunOptions", provider ? { ...options, provider: undefined } : options);
    const start = (/** @type {unknown} */ listener) =>
      this.#native.start(name, dumpOwn(method, parameters), json, functions.described(), listener);
    return new Run(start, { functions, signal, keepsEvents });
  }

  static {
    /** @type {(name: string, value: (this: Workspace, ...given: unknown[]) => unknown) => void} */
    const define = (name, value) => {
      Object.defineProperty(value, "name", { value: camel(name) });
      Object.defineProperty(Workspace.prototype, camel(name), { value, writable: true, configurable: true });
    };
    for (const [name, method] of Object.entries(operations)) {
      define(name, function (...given) {
        return this.#call(name, method, given);
      });
    }
    for (const [name, method] of Object.entries(flows)) {
      define(name, async function (...given) {
        return this.#start(name, method, given, false).result;
      });
      define(`start_${name}`, function (...given) {
        return this.#start(name, method, given, true);
      });
    }
  }
}

/**
 * Sorts a method's arguments into its own parameters and the options that it shares with others.
 * @param {string} name
 * @param {Method} method
 * @param {any[]} given
 * @param {string[]} sharedKeys
 */
function split(name, { required, optional }, given, sharedKeys) {
  const positional = Object.keys(required).map((key, place) => [camel(key), given[place]]);
  const options = given[positional.length] ?? {};
  checkKeys(camel(name), options, [...keysOf({ fields: optional }), ...sharedKeys]);
  const named = Object.entries(options).filter(([, value]) => value !== null);
  const own = [...positional, ...named.filter(([key]) => !sharedKeys.includes(key))];
  return {
    parameters: Object.fromEntries(own),
    shared: Object.fromEntries(named.filter(([key]) => sharedKeys.includes(key))),
  };
}

/**
 * A method's own parameters as JSON.
 * @param {Method} method
 * @param {unknown} parameters
 */
const dumpOwn = ({ required, optional }, parameters) => dump({ fields: { ...required, ...optional } }, parameters);

module.exports = { Workspace };
