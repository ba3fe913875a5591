// The cards on which a person approves or denies what an agent asks.

import { call } from "./api.mjs";
import { action, actions, button } from "./buttons.mjs";
import { diff, visible } from "./diff.mjs";
import { el, elOf, fold } from "./dom.mjs";
import { badge, facts, time } from "./format.mjs";
import { field, openForm } from "./forms.mjs";
import { openRun } from "./run.mjs";
import { canResume, resumeButton } from "./run-actions.mjs";

/** @import { Approval, BoardFile, BoardView, InboxItem } from "../../../../squads-node/lib/generated.js" */
/** @typedef {{ approval: Approval, files: BoardFile[] }} Request */
/** @typedef {{ decision: string, words: string, needsResume: boolean }} Answer */

/**
 * A card that has been answered keeps its place until it is cleared, so that no other slides under the pointer.
 * @type {Map<string, Request & Answer>}
 */
const answered = new Map();

/**
 * Whether an answered card says the same as this item.
 * @param {InboxItem} item
 */
export const isOnACard = ({ kind, run }) =>
  kind === "answered" && [...answered.values()].some((it) => it.needsResume && it.approval.run === run);

/**
 * @param {BoardView} board
 * @param {() => void} redraw
 */
export function approvalCards({ approvals, outputs, runs }, redraw) {
  for (const answer of answered.values()) {
    const status = runs.find((run) => run.id === answer.approval.run)?.status;
    if (answer.needsResume && status && status !== "waiting" && !canResume(status)) {
      Object.assign(answer, { needsResume: false, words: "The run has been taken up again." });
    }
  }
  const filesOf = (/** @type {string} */ id) => outputs.filter((it) => it.approval === id).map((it) => it.file);
  const open = approvals.filter(({ id }) => !answered.has(id));
  const requests = [...open.map((approval) => ({ approval, files: filesOf(approval.id) })), ...answered.values()];
  const order = (/** @type {Request} */ { approval }) => approval.asked + approval.id;
  return requests.sort((a, b) => order(a).localeCompare(order(b))).map((request) => card(request, redraw));
}

/** @type {(request: Request, redraw: () => void) => HTMLElement} */
function card(request, redraw) {
  const { id, agent, action, command, folder, branch, asked, diff: shown } = request.approval;
  const answer = answered.get(id);
  const title = el("p.title", el("b", agent), command ? " asks to run" : ` asks to ${action}`);
  return el(
    `li.card.item.request.${answer ? "answered" : "waiting"}`,
    { "data-key": id },
    el("div.row", title, answer ? badge(answer.decision) : badge("waiting", "approval")),
    command && el("pre.command", visible(command)),
    facts(time(asked), branch && el("span", "on ", el("code", branch)), command && `in ${folder}`),
    shown && diff(shown),
    request.files.length > 0 && elOf("div.files", request.files.map(output)),
    answer ? outcome(answer, redraw) : choices(request, redraw),
  );
}

/** @param {BoardFile} file */
const output = ({ path, text, isCut }) =>
  fold({ class: "file", "data-key": path, open: true }, [el("code.grow", path)], () => [
    el("pre.text", visible(text)),
    isCut && el("p.reason.waiting", "This is only its start. Open the file to read the rest."),
  ]);

/** @type {(request: Request, redraw: () => void) => HTMLElement} */
function choices(request, redraw) {
  const { id, run, agent, action: asked } = request.approval;
  /** @type {(operation: string, reason?: string) => Promise<void>} */
  const decide = async (operation, reason) => {
    const { decision } = await call(operation, reason ? { id, reason } : { id });
    const { status } = await call("run_show", { id: run });
    const needsResume = canResume(status);
    const words = status === "running" ? "The run goes on." : needsResume ? "The run waits to be resumed." : "";
    answered.set(id, { ...request, decision, needsResume, words: words || "The run has ended." });
    redraw();
  };
  const reason = () => field("Why? The agent is told", el("input", { name: "reason", autofocus: true }));
  const deny = () =>
    openForm("Deny", [el("p", `${agent} asks to ${asked}.`), reason()], { Deny: (it) => decide("deny", it.reason) });
  // Buttons for files that have changed are new ones, and so wait until the person has had a look.
  const version = request.files.map((file) => file.changed).join();
  return el(
    "div.actions",
    { "data-key": `choices ${version}` },
    action("Approve", () => decide("approve"), "primary"),
    action("Deny", deny),
    button("Open the run", () => openRun(run)),
  );
}

/** @type {(answer: Request & Answer, redraw: () => void) => HTMLElement} */
function outcome({ approval, words, needsResume }, redraw) {
  const clear = () => {
    answered.delete(approval.id);
    redraw();
  };
  return el(
    "div.outcome",
    el("p.grow", { role: "status" }, words),
    actions(
      needsResume && resumeButton(approval.run),
      button("Open the run", () => openRun(approval.run)),
      action("Clear", clear),
    ),
  );
}
