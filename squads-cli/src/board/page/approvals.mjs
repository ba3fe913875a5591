// The cards on which a person approves or denies what an agent asks.

import { call } from "./api.mjs";
import { action, actions, button } from "./buttons.mjs";
import { board } from "./connection.mjs";
import { diff } from "./diff.mjs";
import { el, elOf, fold } from "./dom.mjs";
import { badge, facts, problem, time } from "./format.mjs";
import { field, openForm } from "./forms.mjs";
import { openRun } from "./run.mjs";
import { resumeButton } from "./run-actions.mjs";

/** @import { Answered, Approval, BoardFile, BoardView, InboxItem, Resumability, WaitingOutput } from "../../../../squads-node/lib/generated.js" */
/** @typedef {{ approval: Approval, outputs: WaitingOutput[] }} Request */
/** @typedef {Request & { said: Answered, resuming?: Resumability, isTakenUp?: boolean }} Answer */

/**
 * A card that has been answered keeps its place until it is cleared, so that no other slides under the pointer.
 * @type {Map<string, Answer>}
 */
const answered = new Map();

/**
 * A request whose files were edited after its approval is asked again under the same id.
 * @param {Approval} approval
 */
const keyOf = ({ id, asked }) => `${asked} ${id}`;

/** @param {Answer} answer */
const needsResume = ({ said, isTakenUp }) => said.continuation === "needs_resume" && !isTakenUp;

/**
 * Whether an answered card says the same as this item.
 * @param {InboxItem} item
 */
export const isOnACard = ({ kind, run }) =>
  kind === "answered" && [...answered.values()].some((it) => needsResume(it) && it.approval.run === run);

/** Asks after each run that waits to be resumed. It may be too old to be among the board's runs. */
export async function followAnswers() {
  for (const answer of [...answered.values()].filter(needsResume)) {
    /** @type {Resumability | undefined} */
    const now = await call("run_resumable", { id: answer.approval.run }).catch(() => answer.resuming);
    answer.isTakenUp ||= answer.resuming?.canResume && !now?.canResume && !now?.obstacle;
    answer.resuming = now;
  }
}

/**
 * @param {BoardView} board
 * @param {() => void} redraw
 */
export function approvalCards({ approvals, outputs }, redraw) {
  const open = approvals.filter((approval) => !answered.has(keyOf(approval)));
  for (const answer of answered.values()) answer.isTakenUp ||= open.some(({ id }) => id === answer.approval.id);
  const asking = open.map((approval) => ({ approval, outputs: outputs.filter((it) => it.approval === approval.id) }));
  return [...asking, ...answered.values()]
    .sort((a, b) => keyOf(a.approval).localeCompare(keyOf(b.approval)))
    .map((request) => card(request, redraw));
}

/** @type {(request: Request, redraw: () => void) => HTMLElement} */
function card(request, redraw) {
  const { agent, action, command, folder, branch, asked, diff: shown } = request.approval;
  const answer = answered.get(keyOf(request.approval));
  const files = request.outputs.map(({ file }) => output(file));
  const title = el("p.title", el("b", agent), command ? " asks to run" : ` asks to ${action}`);
  return el(
    `li.card.item.request.${answer ? "answered" : "waiting"}`,
    { "data-key": keyOf(request.approval) },
    el("div.row", title, answer ? badge(answer.said.decision ?? "") : badge("waiting", "approval")),
    command && el("pre.command", command),
    facts(time(asked), branch && el("span", "on ", el("code", branch)), command && `in ${folder}`),
    shown && diff(shown),
    files.length > 0 && elOf("div.files", files),
    answer ? outcome(answer, redraw) : choices(request, redraw),
  );
}

/** @param {BoardFile} file */
const output = ({ path, text, isCut }) =>
  fold({ class: "file", "data-key": path, open: true }, [el("code.grow", path)], () => [
    el("pre.text", text),
    isCut && el("p.reason.waiting", "This is only its start. Open the file to read the rest."),
  ]);

/** @type {(request: Request, redraw: () => void) => HTMLElement} */
function choices(request, redraw) {
  const { id, run, agent, action: asked } = request.approval;
  const seen = request.outputs[0]?.fingerprint;
  /** @type {(operation: string, parameters: Record<string, unknown>) => Promise<void>} */
  const decide = async (operation, parameters) => {
    answered.set(keyOf(request.approval), { ...request, said: await call(operation, { id, ...parameters }) });
    redraw();
  };
  const reason = () => field("Why? The agent is told", el("input", { name: "reason", autofocus: true }));
  const deny = () =>
    openForm("Deny", [el("p", `${agent} asks to ${asked}.`), reason()], {
      Deny: (it) => decide("deny", { reason: it.reason || null }),
    });
  // Buttons for files that have changed are new ones, and so wait until the person has had a look.
  return el(
    "div.actions",
    { "data-key": `choices ${seen}` },
    action("Approve", () => decide("approve", { seen }), "primary"),
    action("Deny", deny),
    button("Open the run", () => openRun(run)),
  );
}

/** @type {(answer: Answer, redraw: () => void) => HTMLElement} */
function outcome(answer, redraw) {
  const { approval, said, resuming, isTakenUp } = answer;
  const status = board.runs.find((run) => run.id === approval.run)?.status;
  const takenUp = () => {
    answer.isTakenUp = true;
  };
  const clear = () => {
    answered.delete(keyOf(approval));
    redraw();
  };
  return el(
    "div.outcome",
    el("p.grow", { role: "status" }, isTakenUp ? "Its run has been taken up again." : said.message),
    status && el("p", "Its run now: ", badge(status)),
    resuming?.obstacle && problem(resuming.obstacle, "waiting"),
    actions(
      needsResume(answer) && resuming?.canResume && resumeButton(approval.run, takenUp),
      button("Open the run", () => openRun(approval.run)),
      action("Clear", clear),
    ),
  );
}
