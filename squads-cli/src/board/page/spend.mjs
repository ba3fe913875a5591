// Spending against the caps and over time, and the KPIs.

import { byId, draw, el } from "./dom.mjs";
import { heading, meter, money, number, percent } from "./format.mjs";

/** @import { BoardView, Tally } from "../../../../squads-node/lib/generated.js" */
/** @import { Child } from "./dom.mjs" */

const DAYS_SHOWN = 14;
const ROWS_SHOWN = 5;
const DAY_MS = 86_400_000;
const PERIODS = /** @type {const} */ ([
  ["today", "today"],
  ["week", "this week"],
  ["month", "this month"],
]);

/** @param {BoardView} board */
export function showSpend(board) {
  const { budget, spend, today } = board;
  /** @type {(title: string, rows: Child[]) => HTMLElement} */
  const card = (title, rows) => el("div.card", el("h3", title), el("div.stack", ...rows));
  const cards = [
    card("Against the caps", caps(board)),
    card(`${DAYS_SHOWN} days · ${money(spend.total.cost)}`, [days(spend.days, today, budget.workspace.today.cap)]),
    card("By squad", ranking(spend.squads)),
    card("By model", ranking(spend.models)),
  ];
  draw(byId("spend"), heading("Spend"), el("div.columns", ...cards));
}

/** @type {(label: string, spent: number | null, cap: number | null) => Child} */
function against(label, spent, cap) {
  const share = cap ? (spent ?? 0) / cap : 1;
  const tone = share >= 1 ? "failed" : share >= 0.8 ? "waiting" : "done";
  return cap != null && meter(label, `${money(spent)} of ${money(cap)}`, share, tone);
}

/** @param {BoardView} board */
function caps({ budget: { workspace, squads }, runs }) {
  const ofFiles = [workspace, ...squads].flatMap((holder) =>
    PERIODS.map(([period, words]) => {
      const { spent, cap } = holder[period];
      return against(`${holder === workspace ? "Everyone" : holder.name}, ${words}`, spent, cap);
    }),
  );
  const ofRuns = runs.flatMap(({ target, cost, cap, dailyCap }) => [
    against(`The run of ${target}`, cost, cap),
    dailyCap !== workspace.today.cap && against("Today, for that run", workspace.today.spent, dailyCap),
  ]);
  return [...ofFiles, ...ofRuns, el("small", `A new run may spend ${money(workspace.runCap)}.`)];
}

/** @param {Tally[]} tallies */
function ranking(tallies) {
  /** @param {Tally} tally */
  const row = ({ name, cost, costShare, unpricedCalls }) =>
    meter(name, unpricedCalls ? `${money(cost)} + unknown` : money(cost), costShare);
  const more = tallies.length > ROWS_SHOWN && el("small", `and ${tallies.length - ROWS_SHOWN} more`);
  return tallies.length ? [...tallies.slice(0, ROWS_SHOWN).map(row), more] : [el("small", "No calls yet.")];
}

/** @type {(tallies: Tally[], today: string, cap: number | null) => HTMLElement} */
function days(tallies, today, cap) {
  const dates = Array.from({ length: DAYS_SHOWN }, (_, at) => Date.parse(today) - (DAYS_SHOWN - 1 - at) * DAY_MS);
  const names = dates.map((date) => new Date(date).toISOString().slice(0, 10));
  const costs = names.map((name) => tallies.find((day) => day.name === name)?.cost ?? 0);
  const highest = Math.max(...costs);
  // A cap far above the bars would flatten them.
  const line = cap && cap <= highest * 4 ? cap : 0;
  const top = Math.max(highest, line) || 1;
  const words = costs.map((cost, at) => `${names[at]}: ${money(cost)}`);
  const bars = costs.map((cost, at) => el("span", { title: words[at], style: { height: percent(cost / top) } }));
  const capLine = line > 0 && el("div.cap", { style: { bottom: percent(line / top) } });
  const scale = el("small.figure", line ? `cap ${money(line)}` : `top ${money(highest)}`);
  return el(
    "div",
    el("div.days", { role: "img", "aria-label": words.join(", ") }, ...bars, capLine),
    el("div.row", el("small", names[0].slice(5)), scale, el("small", "today")),
  );
}

/** @param {BoardView} board */
export function showKpis({ kpis }) {
  const rows = kpis.map(({ squad, name, current, definition }) => {
    const [value, label] = [current == null ? "–" : number(current), el("span", name, " ", el("small", squad))];
    if (!definition) return meter(label, value, 0);
    const figure = `${value} of ${number(definition.target)} ${definition.unit ?? ""}`;
    return meter(label, figure, (current ?? 0) / definition.target);
  });
  const none = !rows.length && el("small", "List ", el("code", "kpis"), " in a SQUAD.md to track them here.");
  draw(byId("kpis"), heading("KPIs"), el("div.card.measures", ...rows, none));
}
