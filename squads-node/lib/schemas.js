// Schemas from zod or any other Standard Schema, or plain JSON Schemas, which the core checks.
"use strict";

const { SquadsError } = require("./errors");

/** Throw this in a tool to tell the model why the call has no result. The run goes on. */
class ToolError extends Error {}
ToolError.prototype.name = "ToolError";

/** What a schema has against the arguments of a tool, or against an answer. */
class Misfit extends ToolError {}

class Schema {
  /** @type {import("./index").StandardSchema["~standard"] | undefined} */
  #standard;

  /**
   * @param {string} what
   * @param {any} given
   */
  constructor(what, given) {
    this.#standard = given?.["~standard"];
    if (!this.#standard && (typeof given !== "object" || given === null || Array.isArray(given))) {
      throw new SquadsError({ message: `${what} is no schema`, hint: "give one of zod's, or a JSON Schema" });
    }
    if (this.#standard && !this.#standard.jsonSchema) {
      const hint = "use zod 4.2 or later, and not zod/mini; wrap one of valibot's in toStandardJsonSchema";
      throw new SquadsError({ message: `${what} cannot describe itself as a JSON Schema`, hint });
    }
    try {
      // What a model writes is the schema's input.
      /** @type {object} */
      this.json = this.#standard?.jsonSchema.input({ target: "draft-2020-12" }) ?? given;
    } catch (error) {
      throw new SquadsError({ message: `${what} cannot be written as a JSON Schema: ${error}` });
    }
    this.checksItself = this.#standard !== undefined;
  }

  /**
   * What the schema makes of `value`.
   * @param {unknown} value
   */
  async read(value) {
    if (!this.#standard) return value;
    const result = await this.#standard.validate(value);
    if (!result.issues) return result.value;
    const faults = result.issues.map(({ path = [], message }) => {
      const place = path.map((part) => String(typeof part === "object" ? part.key : part)).join(".");
      return place ? `${place}: ${message}` : message;
    });
    throw new Misfit(faults.join("; "));
  }
}

module.exports = { Misfit, Schema, ToolError };
