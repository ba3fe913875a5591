// The cards for what needs the person, other than a request.

import { call } from "./api.mjs";
import { action, actions, button } from "./buttons.mjs";
import { board } from "./connection.mjs";
import { el } from "./dom.mjs";
import { badge, facts, problem, time } from "./format.mjs";
import { giveTask } from "./forms.mjs";
import { inline, linkButton, prose } from "./prose.mjs";
import { openRun } from "./run.mjs";
import { resumeButton } from "./run-actions.mjs";
import { openSheet } from "./sheet.mjs";

/** @import { InboxItem, InboxKind } from "../../../../squads-node/lib/generated.js" */

/** @type {Partial<Record<InboxKind, string>>} */
const TONES = {
  question: "waiting",
  answered: "waiting",
  pull_request: "done",
  issue: "waiting",
  blocked_task: "blocked",
  mail: "claimed",
};

/** @param {InboxItem} item */
export function itemCard(item) {
  const { id, kind, title, reason, hint, next, run, url, squad, mail, canResume } = item;
  const tone = TONES[kind] ?? kind;
  const takesTask = ["blocked", "parked"].includes(kind) && board.squads.some((it) => it.id === squad);
  return el(
    `li.card.item.need.${tone}`,
    { "data-key": id },
    el("div.row", el("p.title", el("b", ...inline(title))), badge(tone, kind.replaceAll("_", " "))),
    reason && el("p", ...inline(reason)),
    whereabouts(item),
    next && el("p.next", el("small", "Next: "), el("code", next)),
    hint && el("p.hint", "Hint: ", ...inline(hint)),
    actions(
      url && linkButton(url, kind === "pull_request" ? "Open the pull request" : "Open on GitHub"),
      run && canResume && resumeButton(run),
      mail && action("Read", () => read(mail), "primary"),
      takesTask && action("Give a task", () => giveTask(squad)),
      run && button("Open the run", () => openRun(run)),
      action("Dismiss", () => call("inbox_dismiss", { id })),
    ),
  );
}

/** @param {import("./connection.mjs").Mishap} mishap */
export const mishapCard = ({ id, target, error }) =>
  el(
    "li.card.item.need.failed",
    { "data-key": id },
    el("div.row", el("p.title", el("b", `The run of ${target} broke off`)), badge("failed")),
    problem(error),
    actions(action("Dismiss", () => call("mishap_dismiss", { id }))),
  );

/**
 * When it happened, and where the work is.
 * @param {InboxItem} item
 */
export function whereabouts({ time: at, branch, files, moreFiles }) {
  const names = files.length > 0 && el("span", el("code", files.join(", ")), moreFiles > 0 && ` and ${moreFiles} more`);
  return facts(time(at), branch && el("span", "on ", el("code", branch)), names);
}

/** @param {string} id */
async function read(id) {
  const { from, subject, text } = await call("mail_read", { id });
  openSheet("narrow").show([subject], facts(`From ${from}`), prose(text));
}
