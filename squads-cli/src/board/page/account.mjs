// The rest of the inbox: what was produced, what was done outside, and the cost.

import { el, elOf } from "./dom.mjs";
import { money, number } from "./format.mjs";
import { whereabouts } from "./items.mjs";
import { inline, isHttps, link } from "./prose.mjs";
import { openRun } from "./run.mjs";

/** @import { InboxCost, InboxItem, InboxView } from "../../../../squads-node/lib/generated.js" */

/** @param {InboxView} inbox */
export const account = ({ produced, outside, leftOut, cost }) =>
  el(
    "div.card.account",
    list("Produced", produced, leftOut.produced),
    list("Done outside", outside, leftOut.outside),
    el("p.cost", "Cost: ", ...spending(cost)),
  );

/** @param {number} count */
export const more = (count) => count > 0 && el("small.more", `And ${number(count)} more.`);

/** @type {(title: string, items: InboxItem[], leftOut: number) => HTMLElement | false} */
const list = (title, items, leftOut) =>
  items.length > 0 &&
  el("div", { "data-key": title }, el("h3", title), elOf("ul.stack", items.map(row)), more(leftOut));

/** @param {InboxItem} item */
function row(item) {
  const { id, title, run, url } = item;
  const name = run ? [el("button.link", { type: "button", onclick: () => openRun(run) }, title)] : inline(title);
  const address = url && isHttps(url) && el("small", " · ", link(url, url));
  return el("li", { "data-key": id }, el("p", ...name), whereabouts(item), address);
}

/** @param {InboxCost} cost */
function spending({ spent, squads, unpricedTokens }) {
  const shares = Object.entries(squads).filter(([, dollars]) => dollars > 0);
  const named = shares.sort(([, a], [, b]) => b - a).map(([squad, dollars]) => `${squad} ${money(dollars)}`);
  return [
    el("b", money(spent)),
    unpricedTokens > 0 && `, and ${number(unpricedTokens)} tokens of models with no known price`,
    named.length > 1 && el("small", ` (${named.join(", ")})`),
  ];
}
