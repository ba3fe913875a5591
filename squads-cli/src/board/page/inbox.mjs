// The top of the page: what needs the person, and the briefing.

import { approvalCards } from "./approvals.mjs";
import { drawGuarded } from "./buttons.mjs";
import { board } from "./connection.mjs";
import { byId, draw, el, elOf } from "./dom.mjs";
import { facts, heading, time } from "./format.mjs";
import { prose } from "./prose.mjs";

/** @import { BoardView } from "../../../../squads-node/lib/generated.js" */

export function showInbox() {
  const cards = approvalCards(board, showInbox);
  const count = board.approvals.length;
  document.title = `${count ? `(${count}) ` : ""}${board.name} · squads`;
  drawGuarded(
    byId("inbox"),
    heading("Inbox", el("small", count ? `${count} for you` : "")),
    cards.length ? elOf("ul.stack", cards) : el("p.card.empty", "Nothing needs you."),
  );
}

/** @param {BoardView} board */
export function showBriefing({ briefing }) {
  draw(
    byId("briefing"),
    briefing && heading("Briefing", facts(briefing.changed && time(briefing.changed))),
    briefing && el("div.card", { tabindex: "0" }, prose(briefing.text)),
  );
}
