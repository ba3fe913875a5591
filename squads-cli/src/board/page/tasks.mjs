// The task board.

import { call } from "./api.mjs";
import { action, actions } from "./buttons.mjs";
import { byId, draw, el, elOf } from "./dom.mjs";
import { facts, heading } from "./format.mjs";
import { field, giveTask, openForm } from "./forms.mjs";
import { inline } from "./prose.mjs";

/** @import { BoardView, Task } from "../../../../squads-node/lib/generated.js" */

const COLUMNS = { "To do": ["open", "waiting"], "In progress": ["claimed"], Blocked: ["blocked"], Done: ["done"] };

/** @param {BoardView} board */
export function showTasks({ tasks, squads }) {
  const columns = Object.entries(COLUMNS).map(([title, statuses]) => {
    const cards = tasks.filter((task) => statuses.includes(task.status)).map(card);
    return el("div.column", el("h3", `${title} · ${cards.length}`), elOf("ul.stack", cards));
  });
  const give = squads.length > 0 && action("Give a task", () => giveTask());
  draw(byId("tasks"), heading("Tasks", give), el("div.columns", ...columns));
}

/** @param {Task} task */
function card(task) {
  const { id, title, to, claim, reason, status, dependsOn } = task;
  return el(
    `li.card.${status}`,
    { "data-key": id },
    el("span", title),
    facts(`Task ${id}`, claim?.by ?? to),
    status === "blocked" && el("span.reason", ...inline(reason ?? "")),
    status === "waiting" && el("span.reason", `After ${dependsOn.join(", ")}`),
    actions(
      status === "blocked" && action("Reopen", () => settle(task, "Reopen", "task_release")),
      to === "human" && status !== "done" && action("Finish", () => settle(task, "Finish", "task_done")),
    ),
  );
}

/** @type {(task: Task, verb: string, operation: string) => void} */
function settle({ id, title, text, reason }, verb, operation) {
  const content = [
    el("p", el("b", title)),
    text && el("pre.text", text),
    reason && el("p.reason.blocked", reason),
    field("A note", el("input", { name: "note", autofocus: true, autocomplete: "off" })),
  ];
  openForm(`${verb} task ${id}`, content, {
    [verb]: async ({ note }) => `Task ${id} is ${(await call(operation, { id, note: note || null })).status}.`,
  });
}
