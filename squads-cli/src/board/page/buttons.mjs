// Buttons. One that acts does so once, and only when the person meant that very one.

import { isCopy, problemOf } from "./api.mjs";
import { isLive, refresh } from "./connection.mjs";
import { el } from "./dom.mjs";
import { problem } from "./format.mjs";
import { hold, isHeld } from "./guard.mjs";
import { say } from "./sheet.mjs";

/** @import { Child } from "./dom.mjs" */

/** How many actions have ended. Any may have changed what the board does not tell of, such as an old run. */
export let actionsDone = 0;

/**
 * Does the work of a button, says what came of it and shows the board anew.
 * @param {Element} element
 * @param {() => Promise<unknown> | unknown} work It may give a sentence to say.
 */
export function perform(element, work) {
  if (isHeld(element)) return;
  if (!isLive) return say(problem({ message: "Nothing was done, since what this page shows is no longer live." }));
  const told = async () => {
    try {
      const words = await work();
      if (typeof words === "string") say(words);
    } catch (error) {
      say(problem(problemOf(error)));
    }
    actionsDone++;
    refresh();
  };
  return hold(element, told());
}

/**
 * A button that only shows something.
 * @param {string} label
 * @param {() => unknown} show
 */
export const button = (label, show) => el("button", { type: "button", "data-key": label, onclick: show }, label);

/**
 * A button that changes something. A static copy has none.
 * @param {string} label
 * @param {() => Promise<unknown> | unknown} work
 * @param {string} look
 */
export function action(label, work, look = "") {
  /** @param {MouseEvent & { currentTarget: Element }} event */
  const onclick = (event) => event.detail > 1 || perform(event.currentTarget, work);
  return !isCopy && el(`button.acts.${look}`, { type: "button", "data-key": label, onclick }, label);
}

/** @param {Child[]} buttons */
export const actions = (...buttons) => buttons.some(Boolean) && el("div.actions", ...buttons);
