// One run in full: how it stands, its result, its files and its steps. It follows the run while it is open.

import { call, isCopy, problemOf } from "./api.mjs";
import { action, actions, actionsDone } from "./buttons.mjs";
import { board, onBoard, whenChanged } from "./connection.mjs";
import { fileDiff } from "./diff.mjs";
import { el, elOf } from "./dom.mjs";
import { badge, counted, facts, money, problem, time } from "./format.mjs";
import { leaveFeedback } from "./forms.mjs";
import { guarded } from "./guard.mjs";
import { inline, linkButton, prose } from "./prose.mjs";
import { resumeButton, stopButton, undoButton } from "./run-actions.mjs";
import { openSheet } from "./sheet.mjs";
import { steps } from "./transcript.mjs";

/** @import { ChangedFile, Resumability, RunChanges, RunResult, Transcript } from "../../../../squads-node/lib/generated.js" */
/** @import { Child } from "./dom.mjs" */

/** How many files' patches are unfolded at first. */
const FILES_OPEN = 3;

/** @param {string} id */
export function openRun(id) {
  const sheet = openSheet("wide");
  sheet.show([id], null, el("p.empty", "Loading"));
  let isRunning = false;
  const load = whenChanged(async () => {
    const [run, changes, transcript, resumable] = await Promise.allSettled([
      call("run_show", { id }),
      call("run_diff", { id, names_only: isCopy }),
      isCopy ? { steps: [] } : call("run_transcript", { id }),
      isCopy ? null : call("run_resumable", { id }),
    ]);
    if (run.status === "rejected") {
      if (!sheet.body.querySelector(".part")) sheet.show([id], null, problem(problemOf(run.reason)));
      throw run.reason;
    }
    const { target, status, started, cost, steps } = /** @type {RunResult} */ (run.value);
    isRunning = status === "running";
    const resuming = resumable.status === "fulfilled" ? resumable.value : null;
    const subtitle = facts(time(started), counted(steps.length, "step"), money(cost), run.value.id);
    guarded(() => sheet.show([target, badge(status)], subtitle, ...body(run.value, changes, transcript, resuming)));
  });
  const follow = () => load([isRunning && Date.now(), board.runs.find((run) => run.id === id)?.status, actionsDone]);
  onBoard(follow, sheet.closed);
  follow();
}

/** @type {(title: string, ...content: Child[]) => HTMLElement} */
const part = (title, ...content) => el("section.part", { "data-key": title }, el("h3", title), ...content);

/**
 * @param {RunResult} run
 * @param {PromiseSettledResult<RunChanges>} changes
 * @param {PromiseSettledResult<Transcript>} transcript
 * @param {Resumability | null} resuming
 */
function body(run, changes, transcript, resuming) {
  const { id, status, error, output, notices, branch, pullRequest } = run;
  const changed = changes.status === "fulfilled" ? changes.value : null;
  const squad = [run.target, ...run.steps.map((step) => step.agent)]
    .map((address) => address.split("/")[0])
    .find((name) => board.squads.some((squad) => squad.id === name));
  const asks = board.approvals.filter((approval) => approval.run === id).length;
  return [
    actions(
      pullRequest && linkButton(pullRequest.url, `Pull request #${pullRequest.number}`),
      status === "running" && stopButton(id),
      resuming?.canResume && resumeButton(id),
      status !== "running" && changed?.files.some((file) => !file.isUndone) && undoButton(id),
      squad && action("Leave feedback", () => leaveFeedback(squad)),
    ),
    error && problem(error, status),
    resuming?.obstacle && problem(resuming.obstacle, "waiting"),
    asks > 0 && el("p.reason.waiting", `It has ${counted(asks, "request")} for you in the inbox.`),
    output && part("Result", prose(output)),
    changes.status === "rejected" ? part("Files", problem(problemOf(changes.reason))) : files(changes.value, branch),
    part(
      "Steps",
      transcript.status === "rejected" && problem(problemOf(transcript.reason)),
      steps(run, transcript.status === "fulfilled" ? transcript.value.steps : []),
    ),
    notices.length > 0 && part("Notices", el("ul.notices", ...notices.map((notice) => el("li", ...inline(notice))))),
  ];
}

/** @type {(changes: RunChanges, branch?: string | null) => HTMLElement} */
function files({ files, commits, gaps }, branch) {
  /** @param {ChangedFile} file */
  const row = ({ path, kind, patch, isUndone, notCopied }) => {
    const label = badge(isUndone ? "undone" : kind);
    if (patch) return fileDiff(path, patch, files.length <= FILES_OPEN, label);
    return el("div.file.row", el("code.grow", path), notCopied && el("small", notCopied), label);
  };
  const worktrees = [...new Set(files.map((file) => file.worktree))];
  return part(
    "Files",
    branch && el("p", "On the branch ", el("code", branch)),
    commits.length > 0 && el("ul.commits", ...commits.map((commit) => el("li", el("code", commit)))),
    ...gaps.map((gap) => el("p.reason.waiting", gap)),
    ...worktrees.flatMap((worktree) => [
      worktrees.length > 1 && el("p", "In ", worktree ? el("code", worktree.split("/").at(-1)) : "the checkout"),
      elOf("div.files", files.filter((file) => file.worktree === worktree).map(row)),
    ]),
    !files.length && !gaps.length && el("small", "Its steps changed no file."),
  );
}
