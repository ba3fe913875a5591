// A prompt's receipt: what became of each layer, and why.

import { el, elOf, fold } from "./dom.mjs";
import { badge, counted, facts, number } from "./format.mjs";

/** @import { LayerReceipt, StepDetail } from "../../../../squads-node/lib/generated.js" */

/** @param {StepDetail} detail */
export function receipt({ prompt, changes }) {
  const taken = prompt.layers.filter((layer) => layer.tokens > 0);
  const hue = (/** @type {LayerReceipt} */ layer) => ({ "--hue": String(260 + taken.indexOf(layer) * 67) });
  const bars = taken.map((layer) =>
    el("span", { title: `${layer.name}: ${layer.tokens}`, style: { ...hue(layer), flex: String(layer.tokens) } }),
  );
  /** @param {LayerReceipt} layer */
  const row = (layer) => {
    const { name, path, status, tokens, reason } = layer;
    const change = changes?.layers.find((other) => other.name === name && other.path === path);
    const before = change?.tokensBefore ?? tokens;
    return el(
      "li.layer",
      el("span", tokens ? el("span.swatch", { style: hue(layer) }) : el("span.swatch.hollow"), name),
      badge(status, status === "not_for_role" ? "not for its role" : status),
      el("span.figure", before !== tokens && el("small", `${number(before)} → `), number(tokens)),
      facts(path && el("code", path), reason),
    );
  };
  const missing = prompt.layers.filter((layer) => layer.status === "missing");
  const size = `${number(prompt.tokens)} of ${number(prompt.maxTokens)} tokens${prompt.exact ? "" : ", estimated"}`;
  return el(
    "section.part",
    el("div.row", el("h3", "Receipt"), el("small", size)),
    elOf("div.receipt", bars),
    elOf("ul", prompt.layers.filter((layer) => layer.status !== "missing").map(row)),
    missing.length > 0 &&
      fold({}, [el("small", `${counted(missing.length, "layer")} with nothing in`)], () => [
        elOf("ul", missing.map(row)),
      ]),
  );
}
