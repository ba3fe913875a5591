// Forms that open in a sheet: the general one, and those for a task and for feedback.

import { call, play } from "./api.mjs";
import { perform } from "./buttons.mjs";
import { board } from "./connection.mjs";
import { el } from "./dom.mjs";
import { openSheet } from "./sheet.mjs";

/** @import { Attributes, Child } from "./dom.mjs" */
/** @typedef {(values: Record<string, string>) => Promise<unknown>} Submit */

/** @type {(label: string, control: HTMLElement) => HTMLElement} */
export const field = (label, control) => el("label.field", el("span", label), control);

/** @type {(attributes: Attributes, options: string[][], chosen?: string | null) => HTMLElement} */
export const select = (attributes, options, chosen) =>
  el(
    "select",
    attributes,
    ...options.map(([value, words = value]) =>
      el("option", { value, "data-key": value, selected: value === chosen }, words),
    ),
  );

/** Each squad, followed by its agents. */
export const addresses = () =>
  board.squads.flatMap(({ id, members }) => [[id], ...members.map((member) => [`${id}/${member}`])]);

/**
 * Opens a form. It closes when a button's work has succeeded, and otherwise keeps what was typed.
 * @param {string} title
 * @param {Child[]} content
 * @param {Record<string, Submit>} buttons By label. The first is the usual one.
 */
export function openForm(title, content, buttons) {
  const sheet = openSheet("narrow");
  /** @param {SubmitEvent & { currentTarget: HTMLFormElement, submitter: HTMLButtonElement }} event */
  const onsubmit = (event) => {
    event.preventDefault();
    const values = Object.fromEntries([...new FormData(event.currentTarget)].map(([name, it]) => [name, String(it)]));
    perform(event.currentTarget, async () => {
      const words = await buttons[event.submitter.value](values);
      sheet.close();
      return words;
    });
  };
  const submits = Object.keys(buttons).map((value, at) => el(at ? "button" : "button.primary", { value }, value));
  sheet.show([title], null, el("form.stack", { onsubmit }, ...content, el("div.actions", ...submits)));
  /** @type {HTMLElement | null} */ (sheet.body.querySelector("[autofocus]"))?.focus();
}

/** @param {string | null} [to] */
export function giveTask(to) {
  const content = [
    field("For", select({ name: "to" }, addresses(), to)),
    field("What to do", el("input", { name: "title", required: true, autofocus: true, autocomplete: "off" })),
    field("Details", el("textarea", { name: "text", rows: "4" })),
    el("small", "A task on the board waits for the next cycle or watch. A run starts now, under your usual caps."),
  ];
  openForm("Give a task", content, {
    async "Add to the board"({ to, title, text }) {
      const task = await call("task_add", { to, title, text });
      return `Task ${task.id} is on the board, for ${task.to}.`;
    },
    "Run now"({ to, title, text }) {
      const started = `${to} has started. It runs for as long as \`squads board\` does.`;
      return play("run", { target: to, task: `${title}\n\n${text}`.trim() }, started);
    },
  });
}

/** @param {string | null} [squad] */
export function leaveFeedback(squad) {
  const rating = (/** @type {string} */ value) =>
    el("label", el("input", { type: "radio", name: "rating", value, required: true }), value);
  const squads = board.squads.map(({ id }) => [id]);
  const content = [
    field("Squad", select({ name: "squad" }, squads, squad)),
    el("fieldset.rating", el("legend", "Rating, from poor to excellent"), ...["1", "2", "3", "4", "5"].map(rating)),
    field("What to keep or change", el("textarea", { name: "text", rows: "4", required: true, autofocus: true })),
  ];
  openForm("Leave feedback", content, {
    async Send({ squad, rating, text }) {
      await call("feedback_add", { squad, rating: Number(rating), text });
      return `${squad} reads this in its next run.`;
    },
  });
}
