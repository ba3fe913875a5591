// The squads as a graph of phases, the agents at work, and the files that need mending.

import { action, actions, button } from "./buttons.mjs";
import { byId, draw, el, elOf } from "./dom.mjs";
import { badge, counted, facts, heading, problem } from "./format.mjs";
import { leaveFeedback } from "./forms.mjs";
import { inline } from "./prose.mjs";
import { openRun } from "./run.mjs";
import { stopButton } from "./run-actions.mjs";

/** @import { AgentAtWork, BoardSquad, BoardView } from "../../../../squads-node/lib/generated.js" */

const SVG = "http://www.w3.org/2000/svg";

/** @type {BoardSquad[]} */
let drawn = [];

/** @param {BoardView} board */
export function showSquads({ squads, working, problems }) {
  const phases = [...new Set(squads.map((squad) => squad.phase))].map((phase) =>
    el("div.phase", el("h3", `Phase ${phase}`), elOf("ul.stack", squads.filter((it) => it.phase === phase).map(node))),
  );
  draw(
    byId("squads"),
    heading("Squads", squads.length > 0 && action("Leave feedback", () => leaveFeedback())),
    problems.length > 0 && el("div.problems.stack", ...problems.map((it) => problem(it))),
    el("div.graph.card", ...phases, !phases.length && el("small", "There are no squads yet.")),
    working.length > 0 && elOf("ul.workers", working.map(atWork)),
  );
  drawn = squads;
  drawEdges();
}

/** @param {BoardSquad} squad */
function node({ id, state, reason, run, agents, needs }) {
  const name = run ? el("button.link", { type: "button", onclick: () => openRun(run) }, id) : id;
  return el(
    `li.node.${state}`,
    { id: `squad-${id}`, "data-key": id },
    el("div.row", el("b", name), badge(state)),
    facts(counted(agents, "agent"), needs.length > 0 && `after ${needs.join(", ")}`),
    reason && el("p.reason.clamped", { title: reason }, ...inline(reason)),
  );
}

/** @param {AgentAtWork} worker */
function atWork({ id, squad, agent, model, task, approval, latest }) {
  const name = el("span", el("b", `${squad}/${agent}`), " ", el("small", model));
  return el(
    "li.card.item",
    { "data-key": `${id} ${squad}/${agent}` },
    el("div.row", name, approval ? badge("waiting", "waits for you") : badge("working")),
    task && el("p", task),
    !approval && el("pre.latest", latest || "Nothing written yet."),
    actions(
      button("Open the run", () => openRun(id)),
      stopButton(id),
    ),
  );
}

/** Joins each squad to those it waits for, wherever the layout has put them. */
function drawEdges() {
  const svg = document.createElementNS(SVG, "svg");
  for (const squad of drawn) {
    for (const kind of /** @type {const} */ (["needs", "follows"])) {
      const to = byId(`squad-${squad.id}`);
      for (const from of squad[kind].map((id) => byId(`squad-${id}`)).filter(Boolean)) {
        const [y1, y2] = [from, to].map((node) => node.offsetTop + node.offsetHeight / 2);
        const isStacked = from.offsetLeft === to.offsetLeft;
        const [x1, x2] = [from.offsetLeft + (isStacked ? 0 : from.offsetWidth), to.offsetLeft];
        const bend = isStacked ? x1 - 28 : (x1 + x2) / 2;
        const path = document.createElementNS(SVG, "path");
        path.setAttribute("d", `M${x1} ${y1}C${bend} ${y1} ${bend} ${y2} ${x2} ${y2}`);
        path.setAttribute("class", kind);
        svg.append(path);
      }
    }
  }
  svg.ariaHidden = "true";
  const graph = document.querySelector(".graph");
  graph?.querySelector("svg")?.remove();
  graph?.append(svg);
}

new ResizeObserver(drawEdges).observe(byId("squads"));
