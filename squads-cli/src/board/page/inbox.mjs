// The top of the page: what needs the person, and the briefing.

import { account, more } from "./account.mjs";
import { call, problemOf, Refusal } from "./api.mjs";
import { approvalCards, followAnswers, isOnACard } from "./approvals.mjs";
import { actionsDone } from "./buttons.mjs";
import { board, whenChanged } from "./connection.mjs";
import { byId, draw, el, elOf } from "./dom.mjs";
import { badge, facts, heading, problem, time } from "./format.mjs";
import { guarded } from "./guard.mjs";
import { itemCard, mishapCard } from "./items.mjs";
import { prose } from "./prose.mjs";

/** @import { BoardView, InboxView, Problem } from "../../../../squads-node/lib/generated.js" */

/** How late the page may be with what leaves no trace on the board, such as mail or an autopilot's start. */
const REREAD_MS = 10_000;

/** @type {InboxView | undefined} */
let inbox;
/** @type {Partial<Problem> | undefined} */
let unread;

const load = whenChanged(async () => {
  try {
    [inbox, unread] = [await call("inbox"), undefined];
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    unread = problemOf(error);
  }
  await followAnswers();
  redraw();
});

const redraw = () => guarded(drawInbox);

/** The inbox reads the ledger and a whole day's runs, so it is not asked for at each poll. */
export function showInbox() {
  drawInbox();
  const states = [board.runs, board.tasks].flatMap((list) => list.map(({ id, status }) => id + status));
  const [squads, requests] = [board.squads.map((it) => it.state), board.approvals.map((it) => it.id)];
  return load([states, squads, requests, board.problems, actionsDone, Math.floor(performance.now() / REREAD_MS)]);
}

function drawInbox() {
  // Requests come with the board, which has them whole and at each poll.
  const items = inbox?.needsYou.filter((item) => !item.approval) ?? [];
  const leftOut = inbox?.leftOut.needsYou ?? 0;
  const mishaps = board.mishaps ?? [];
  const count = mishaps.length + board.approvals.length + items.length + leftOut;
  const cards = [
    ...approvalCards(board, redraw),
    ...items.filter((item) => !isOnACard(item)).map(itemCard),
    ...mishaps.map(mishapCard),
  ];
  document.title = `${count ? `(${count}) ` : ""}${board.name} · squads`;
  draw(byId("autopilot"), inbox && (inbox.autopilot ? badge("live", "Autopilot on") : badge("idle", "No autopilot")));
  draw(
    byId("inbox"),
    heading("Inbox", el("small", count ? `${count} for you` : "")),
    unread && problem(unread),
    cards.length ? elOf("ul.stack", cards) : !unread && el("p.card.empty", inbox ? "Nothing needs you." : "Loading"),
    more(leftOut),
  );
  draw(byId("account"), inbox && heading("The last 24 hours"), inbox && account(inbox));
}

/** @param {BoardView} board */
export function showBriefing({ briefing }) {
  draw(
    byId("briefing"),
    briefing && heading("Briefing", facts(briefing.changed && time(briefing.changed))),
    briefing && el("div.card", { tabindex: "0" }, prose(briefing.text)),
  );
}
