// Prompts that fit a token limit, with no workspace.
"use strict";

const { checkKeys, dump, fromCore, keysOf } = require("./convert");
const { SquadsError, guarded } = require("./errors");
const { native } = require("./native");

/** @import { Layer } from "./index" */

const LAYER_KEYS = keysOf("Layer");
const MESSAGE_OPTIONS = {
  fields: {
    system: null,
    tools: null,
    layers: { list: "Layer" },
    query: null,
    format: null,
    cut_step: null,
    file_tokens: null,
  },
};
/** Only the fields whose names differ in JavaScript. */
const FITTED_MESSAGES = { fields: { max_tokens: null, tool_tokens: null } };

/** @param {Layer[]} layers */
function checkLayers(layers) {
  if (!Array.isArray(layers)) throw new SquadsError({ message: "the layers must be an array" });
  for (const layer of layers) checkKeys("a layer", layer, LAYER_KEYS);
}

/** @type {typeof import("./index").fit} */
function fit(layers, options) {
  checkLayers(layers);
  checkKeys("fit", options, ["maxTokens", "model", "query"]);
  const { maxTokens, model, query } = options;
  if (maxTokens === undefined || !model) throw new SquadsError({ message: "fit needs `maxTokens` and `model`" });
  return guarded(() => native.fit(layers, maxTokens, model, query ?? ""));
}

/** @type {typeof import("./index").fitMessages} */
function fitMessages(messages, options) {
  checkKeys("fitMessages", options, ["maxTokens", "model", ...keysOf(MESSAGE_OPTIONS)]);
  const { maxTokens, model, ...rest } = options;
  if (maxTokens === undefined || !model)
    throw new SquadsError({ message: "fitMessages needs `maxTokens` and `model`" });
  checkLayers(rest.layers ?? []);
  const fitted = guarded(() => native.fitMessages(dump(null, messages), maxTokens, model, dump(MESSAGE_OPTIONS, rest)));
  return fromCore(FITTED_MESSAGES, JSON.parse(fitted));
}

/** @type {typeof import("./index").countTokens} */
function countTokens(text, model) {
  return guarded(() => native.countTokens(text, model));
}

module.exports = { checkLayers, countTokens, fit, fitMessages };
