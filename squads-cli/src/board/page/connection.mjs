// Asks the server for the board again and again, and says plainly when what the page shows is no longer live.

import { call, isCopy, Refusal } from "./api.mjs";
import { byId, draw } from "./dom.mjs";
import { badge, problem, time } from "./format.mjs";
import { guarded } from "./guard.mjs";

/** @import { BoardView, Problem } from "../../../../squads-node/lib/generated.js" */
/** @typedef {{ id: string, target: string, error: Problem }} Mishap A run of the board's own that broke off. */

const POLL_MS = 1500;
const SLOW_MS = 5000;
const GIVE_UP_MS = 60_000;

/** @type {Set<(board: BoardView) => unknown>} */
const listeners = new Set();
/** @type {BoardView & { mishaps?: Mishap[] }} */
export let board;
/** Whether the server has answered the latest poll in time. */
export let isLive = false;
let [asked, shown, lastAnswer] = [0, 0, ""];

/**
 * Calls `listener` with each new state of the board, until `until` is aborted.
 * @param {(board: BoardView) => unknown} listener
 * @param {AbortSignal} [until]
 */
export function onBoard(listener, until) {
  listeners.add(listener);
  until?.addEventListener("abort", () => listeners.delete(listener));
}

/**
 * @param {string} words
 * @param {Partial<Problem>} [trouble]
 */
function showState(words, trouble) {
  draw(byId("connection"), badge(trouble ? "failed" : isCopy ? "copy" : "live", words));
  const since = lastAnswer && ` What you see is from ${time(lastAnswer)}.`;
  draw(byId("trouble"), trouble && problem({ ...trouble, hint: `${trouble.hint ?? "mend the file"}.${since}` }));
  isLive = !trouble;
  document.body.classList.toggle("stale", !isLive);
}

/** @param {unknown} error */
function showFailure(error) {
  if (!(error instanceof Refusal)) {
    const hint = "if it has ended, run `squads board` and open the address that it prints";
    showState("Not connected", { message: "The board's server cannot be reached.", hint });
  } else if (error.isForbidden) {
    const hint = "open the address that `squads board` printed this time";
    showState("Restarted", { message: "The board has been restarted, and has a new address.", hint });
  } else {
    showState("Cannot read", error.problem);
  }
}

/** Shows the board as it is now. */
export async function refresh() {
  const turn = ++asked;
  const hint = "look at the terminal in which `squads board` runs";
  const silent = () => turn > shown && showState("Not answering", { message: "The board's server is silent.", hint });
  const watchdog = setTimeout(silent, SLOW_MS);
  const answer = await call("board", {}, AbortSignal.timeout(GIVE_UP_MS)).catch((error) => error);
  clearTimeout(watchdog);
  // A slow answer must not bring back what a later one has taken away.
  if (turn < shown) return;
  shown = turn;
  if (answer instanceof Error) return answer.name === "TimeoutError" ? undefined : showFailure(answer);
  [board, lastAnswer] = [answer, new Date().toISOString()];
  guarded(() => {
    showState(isCopy ? `A copy from ${board.today}` : "Live");
    for (const listener of listeners) listener(board);
  });
}

export async function poll() {
  if (!isCopy) document.onvisibilitychange = () => document.hidden || refresh();
  try {
    if (!document.hidden || !lastAnswer) await refresh();
  } finally {
    if (!isCopy) setTimeout(poll, POLL_MS);
  }
}

/**
 * Makes a call whose result is too dear to ask for at each poll: only when `version` has changed, and one at a time.
 * @param {() => Promise<unknown>} load
 */
export function whenChanged(load) {
  let [loaded, wanted, isLoading] = ["", "", false];
  return async (/** @type {unknown} */ version) => {
    wanted = JSON.stringify(version);
    if (isLoading) return;
    isLoading = true;
    try {
      while (loaded !== wanted) {
        const loading = wanted;
        await load();
        loaded = loading;
      }
    } catch (error) {
      // The next poll tries again, and tells of a server that has gone.
      if (!(error instanceof Refusal || error instanceof TypeError)) throw error;
    } finally {
      isLoading = false;
    }
  };
}

/** What changes when a run begins, takes a step or ends. */
export const runsVersion = () => board.runs.map(({ id, status, cost, steps }) => [id, status, cost, steps.length]);
