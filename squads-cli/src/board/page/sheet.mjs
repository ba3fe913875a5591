// What opens over the page, and the line in which the page says what has happened.

import { draw, el } from "./dom.mjs";
import { inline } from "./prose.mjs";

/** @import { Child } from "./dom.mjs" */

const NOTICE_MS = 8000;

/** @type {ReturnType<typeof setTimeout> | undefined} */
let fading;
let opened = 0;

/**
 * Shows `content` in the topmost sheet, or else on the page. Good news fades, and a problem stays until it is clicked.
 * @param {Child} content
 */
export function say(content) {
  const notices = [...document.querySelectorAll("body > .notice, dialog[open] > .notice")];
  const clear = () => {
    for (const notice of notices) notice.replaceChildren();
  };
  clear();
  clearTimeout(fading);
  const isGood = typeof content === "string";
  const shown = isGood ? el("div.callout.done", ...inline(content)) : content;
  notices.at(-1)?.append(el("div", { onclick: clear }, shown));
  if (isGood) fading = setTimeout(clear, NOTICE_MS);
}

/**
 * Opens a sheet. Its head stays in view while its body scrolls, and closing it gives the focus back.
 * @param {string} size `wide` or `narrow`.
 */
export function openSheet(size) {
  const [id, title, body] = [`sheet-${++opened}`, el("div.grow"), el("div.body")];
  const close = () => dialog.close();
  const head = el("header", title, el("button", { type: "button", onclick: close }, "Close"));
  const parts = [head, body, el("div.notice", { role: "status" })];
  const dialog = /** @type {HTMLDialogElement} */ (el(`dialog.${size}`, { "aria-labelledby": id }, ...parts));
  const closing = new AbortController();
  dialog.addEventListener("close", () => {
    dialog.remove();
    closing.abort();
  });
  document.body.append(dialog);
  dialog.showModal();
  /** @type {(words: Child[], subtitle: Child, ...content: Child[]) => void} */
  const show = (words, subtitle, ...content) => {
    draw(title, el("h2", { id }, ...words), subtitle);
    draw(body, ...content);
  };
  return { close, closed: closing.signal, body, show };
}
