// Stops, resumes and undoes a run.

import { call, play, Refusal } from "./api.mjs";
import { action } from "./buttons.mjs";
import { board } from "./connection.mjs";
import { el } from "./dom.mjs";
import { badge, CUT_SHORT, counted, money } from "./format.mjs";
import { field, openForm } from "./forms.mjs";

/** @import { RunResult, UndoOutcome, UndoReport } from "../../../../squads-node/lib/generated.js" */

/** @type {Record<UndoOutcome, [tone: string, words: string]>} */
const UNDO_WORDS = {
  restored: ["done", "put back"],
  removed: ["done", "removed"],
  unchanged: ["idle", "as it was"],
  ignored: ["idle", "left: git ignores it"],
  refused: ["failed", "left"],
  not_copied: ["failed", "left: no copy"],
};

/**
 * One agent cannot be stopped alone, so the person is first told what else stops.
 * @param {string} id
 */
export const stopButton = (id) =>
  action("Stop", async () => {
    /** @type {RunResult} */
    const { flow, target } = await call("run_show", { id });
    const agents = board.working.filter((it) => it.id === id).map(({ squad, agent }) => `${squad}/${agent}`);
    const whole = flow === "cycle" ? "cycle" : "run";
    const content = [
      el("p", `This stops the whole ${whole} of `, el("b", target), ". It can be resumed."),
      agents.length > 0 && el("p", `At work in it: ${agents.join(", ")}.`),
      agents.length > 0 && el("p", CUT_SHORT),
      flow === "cycle" && el("p.callout.waiting", "The autopilot that plays it ends too, until you start it again."),
    ];
    const stop = async () =>
      (await call("stop", { id })).wasRunning ? `The ${whole} is stopping.` : `The ${whole} had ended already.`;
    openForm(`Stop this ${whole}?`, content, { [`Stop the ${whole}`]: stop });
  });

/** @type {(parameters: Record<string, unknown>, onResumed?: () => void) => Promise<string>} */
async function resume(parameters, onResumed) {
  const words = await play("resume", parameters, "The run goes on, for as long as `squads board` does.");
  onResumed?.();
  return words;
}

/**
 * A run that a cap has stopped would only stop again, so the person is asked for a higher one first.
 * @param {string} id
 * @param {() => void} [onResumed]
 */
export const resumeButton = (id, onResumed) =>
  action(
    "Resume",
    async () => {
      /** @type {RunResult} */
      const { error, cost } = await call("run_show", { id });
      if (error?.kind !== "budget") return resume({ id }, onResumed);
      const dollars = (/** @type {string} */ name) => el("input", { name, type: "number", min: "0", step: "any" });
      const content = [
        el("p.reason.stopped", error.message),
        field(`The cap for this run, in dollars. It has cost ${money(cost)}`, dollars("run")),
        field("The cap for today, in dollars", dollars("day")),
        el("small", "One that you leave empty stays as it is."),
      ];
      const amount = (/** @type {string} */ typed) => (typed ? `${typed}usd` : null);
      const Resume = (/** @type {Record<string, string>} */ { run, day }) =>
        resume({ id, budget: amount(run), daily_budget: amount(day) }, onResumed);
      return openForm("Resume with more room", content, { Resume });
    },
    "primary",
  );

/**
 * Shows what an undo would do, and does that once the person has agreed.
 * @param {string} id
 */
export const undoButton = (id) =>
  action("Undo", async () => {
    /** @type {UndoReport} */
    const { files, commits, gaps, needsConfirming } = await call("run_undo", { id, dry_run: true });
    const rows = files.map(({ path, outcome, reason, isUncertain }) =>
      el(
        "li",
        el("div.row", el("code", path), badge(...UNDO_WORDS[outcome])),
        reason && el("p", el("small", reason)),
        isUncertain && el("p.reason.waiting", "This change may be someone else's."),
      ),
    );
    const content = [
      el("p", "This is what would become of each file. Edits made since the run are kept."),
      el("ul.stack", ...rows),
      commits.length > 0 && el("small", `Its ${counted(commits.length, "commit")} will stay.`),
      ...gaps.map((gap) => el("p.reason.waiting", gap)),
    ];
    const seen = files.map(({ path }) => path);
    openForm("Undo this run", content, { "Undo these changes": () => undo(id, seen, needsConfirming) });
  });

/** @type {(id: string, seen: string[], confirmed: boolean) => Promise<string>} */
async function undo(id, seen, confirmed) {
  /** @type {UndoReport} */
  const { files, error, isApplied, removedTo } = await call("run_undo", { id, seen, confirmed });
  if (!isApplied) throw new Refusal({ message: error?.message ?? "", hint: "close this, and look again with Undo" });
  const undone = files.filter(({ outcome }) => outcome === "restored" || outcome === "removed").length;
  const kept = removedTo ? ` What was removed is in \`${removedTo}\`.` : "";
  const words = `${counted(undone, "file")} taken back.${kept}`;
  if (error) throw new Refusal({ message: `${words} But ${error.message}.` });
  return words;
}
