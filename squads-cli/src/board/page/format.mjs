// Numbers, times and the small parts that every section uses.

import { el } from "./dom.mjs";
import { inline } from "./prose.mjs";

/** @import { Problem } from "../../../../squads-node/lib/generated.js" */
/** @import { Child } from "./dom.mjs" */

/** @param {number | null | undefined} dollars */
export const money = (dollars) =>
  dollars == null ? "unknown" : `$${dollars.toFixed(dollars > 0 && dollars < 0.1 ? 3 : 2)}`;

/** @param {number} value */
export const number = (value) => value.toLocaleString("en");

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {string} at */
export function time(at) {
  const date = new Date(at);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return date.toLocaleString([], { year, month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });
}

/** @param {Child[]} parts */
export const facts = (...parts) => el("small", ...parts.filter(Boolean).flatMap((part, at) => [at > 0 && " · ", part]));

/** @param {number} share */
export const percent = (share) => `${Math.min(100, Math.max(0, share * 100))}%`;

/** @type {(tone: string, words?: string) => HTMLElement} */
export const badge = (tone, words = tone.replaceAll("_", " ")) => el(`span.badge.${tone.replace(/\W/g, "_")}`, words);

/** @type {(title: string, ...beside: Child[]) => HTMLElement} */
export const heading = (title, ...beside) => el("div.heading", el("h2", title), ...beside);

/** @type {(label: Child, figure: string, share: number, tone?: string) => HTMLElement} */
export function meter(label, figure, share, tone = "working") {
  const fill = el("span", { style: { width: percent(share) } });
  return el("div", el("div.row", el("span", label), el("small.figure", figure)), el(`span.meter.${tone}`, fill));
}

/** @type {(problem: Partial<Problem>, tone?: string) => HTMLElement} */
export function problem({ path, line, message, hint }, tone = "failed") {
  const place = path && el("code", line ? `${path}:${line}` : path);
  const words = el("p", place, place && " ", ...inline(message ?? ""));
  return el(`div.callout.${tone}`, words, hint && el("p.hint", "Hint: ", ...inline(hint)));
}

export const CUT_SHORT = "A call that is cut short reports no cost, so it counts at the most that it could have cost.";
