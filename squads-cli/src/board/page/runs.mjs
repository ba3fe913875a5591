// The list of runs, with its filter and its pages.

import { call, isCopy } from "./api.mjs";
import { actionsDone, button } from "./buttons.mjs";
import { runsVersion, whenChanged } from "./connection.mjs";
import { byId, draw, el, elOf } from "./dom.mjs";
import { badge, counted, facts, heading, money, problem, time } from "./format.mjs";
import { addresses, field, select } from "./forms.mjs";
import { guarded } from "./guard.mjs";
import { openRun } from "./run.mjs";

/** @import { RunList, RunRow } from "../../../../squads-node/lib/generated.js" */

const PAGE = 12;
const STATUSES = ["running", "waiting", "done", "blocked", "failed", "stopped", "cancelled", "interrupted"];

/** @type {{ target?: string, status?: string, until?: string }} */
let filter = {};
/** @type {string[]} The last id on each page before this one. */
let cursors = [];
/** @type {RunList} */
let list;

const load = whenChanged(async () => {
  const asked = JSON.stringify([filter, cursors]);
  // One more than a page tells whether there is a next.
  const answer = await call("runs", { ...filter, before: cursors.at(-1), limit: PAGE + 1 });
  if (asked !== JSON.stringify([filter, cursors])) return;
  list = answer;
  guarded(drawRuns);
});

export function showRuns() {
  if (list) drawRuns();
  return load([filter, cursors, runsVersion(), actionsDone]);
}

function drawRuns() {
  const runs = list.runs.slice(0, PAGE);
  const isFiltered = cursors.length > 0 || Object.values(filter).some(Boolean);
  const none = el("p.empty", isFiltered ? "No run matches." : "Nothing has run yet.");
  /** @type {(label: string, to: string[] | false) => HTMLElement} */
  const turn = (label, to) => {
    const element = button(label, () => {
      cursors = to || cursors;
      showRuns();
    });
    element.classList.toggle("spent", !to);
    return element;
  };
  const hasOlder = list.runs.length > PAGE;
  const pager = el(
    "div.pager",
    turn("Newer", cursors.length > 0 && cursors.slice(0, -1)),
    el("small", `Page ${cursors.length + 1}`),
    turn("Older", hasOlder && [...cursors, runs[PAGE - 1].id]),
  );
  draw(
    byId("runs"),
    heading("Runs"),
    el(
      "div.card.history",
      !isCopy && filters(),
      ...list.problems.map((it) => problem(it)),
      runs.length ? elOf("ul", runs.map(row)) : none,
      (hasOlder || cursors.length > 0) && pager,
    ),
  );
}

function filters() {
  /** @param {{ currentTarget: HTMLFormElement }} event */
  const onchange = ({ currentTarget }) => {
    const [target, status, day] = ["target", "status", "day"].map(
      (name) => String(new FormData(currentTarget).get(name)) || undefined,
    );
    [filter, cursors] = [{ target, status, until: day && new Date(`${day}T24:00`).toISOString() }, []];
    showRuns();
  };
  /** @param {SubmitEvent & { currentTarget: HTMLFormElement }} event */
  const onsubmit = (event) => {
    event.preventDefault();
    openRun(String(new FormData(event.currentTarget).get("run")).trim());
  };
  return el(
    "div.filters",
    el(
      "form",
      { onchange, onsubmit: (event) => event.preventDefault() },
      field("Squad or agent", select({ name: "target" }, [["", "Any"], ...addresses()])),
      field("Status", select({ name: "status" }, [["", "Any"], ...STATUSES.map((status) => [status])])),
      field("Up to", el("input", { name: "day", type: "date", max: "9998-12-31" })),
    ),
    el("form", { onsubmit }, field("Open by id", el("input", { name: "run", required: true, autocomplete: "off" }))),
  );
}

/** @param {RunRow} run */
function row({ id, target, task, started, steps, cost, status }) {
  const name = el("span.name", el("b", target), task && el("span", task));
  const figures = facts(time(started), counted(steps, "step"), money(cost));
  const open = el("button.run", { type: "button", onclick: () => openRun(id) }, name, figures, badge(status));
  return el("li", { "data-key": id }, open);
}
