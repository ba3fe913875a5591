// Prompts that fit a token limit, with no workspace.
"use strict";

const { checkKeys, keysOf } = require("./convert");
const { SquadsError, guarded } = require("./errors");
const { native } = require("./native");

/** @import { Layer } from "./index" */

const LAYER_KEYS = keysOf("Layer");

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

/** @type {typeof import("./index").countTokens} */
function countTokens(text, model) {
  return guarded(() => native.countTokens(text, model));
}

module.exports = { checkLayers, countTokens, fit };
