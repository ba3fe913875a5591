// Shows diffs, file by file.

import { el, elOf, fold } from "./dom.mjs";

/** @import { Child } from "./dom.mjs" */

const FILE_START = "diff --git ";
/** How many lines of a diff are unfolded at first. */
const LINES_OPEN = 150;

/**
 * The lines of one file's patch, without those that only repeat its name.
 * @param {string} patch
 */
function linesOf(patch) {
  const lines = patch.replace(/\n$/, "").split("\n");
  const firstHunk = lines.findIndex((line) => line.startsWith("@@"));
  const isHead = (/** @type {number} */ at) => firstHunk < 0 || at < firstHunk;
  return lines.filter((line, at) => !(isHead(at) && /^(diff --git|index|---|\+\+\+) /.test(line)));
}

/** @param {string} patch */
export function patchLines(patch) {
  /** @type {Record<string, string>} */
  const tones = { "+": "added", "-": "removed", "@": "hunk" };
  return elOf(
    "pre.patch",
    linesOf(patch).map((line) => el(`span.${tones[line[0]] ?? ""}`, line.replace(/\r$/, ""))),
  );
}

/**
 * @param {string} name
 * @param {string} patch
 * @param {boolean} open
 * @param {Child[]} labels
 */
export function fileDiff(name, patch, open, ...labels) {
  const lines = linesOf(patch);
  const [added, removed] = ["+", "-"].map((sign) => lines.filter((line) => line[0] === sign).length);
  const size = el("small.figure", el("span.added", `+${added}`), " ", el("span.removed", `−${removed}`));
  const summary = [el("code.grow", name), ...labels, size];
  return fold({ class: "file", "data-key": name, open }, summary, () => [patchLines(patch)]);
}

/** @param {string} section */
function nameIn(section) {
  const names = section.slice(FILE_START.length).split("\n", 1)[0];
  const name = names.slice(2, (names.length - 1) / 2);
  return names === `a/${name} b/${name}` ? name : names;
}

/**
 * What git printed, with each file as a part that unfolds. Text that is no diff is shown whole.
 * @param {string} text
 */
export function diff(text) {
  let room = LINES_OPEN;
  const parts = text.split(/(?<=\n)(?=diff --git |commit )/).map((section) => {
    if (!section.startsWith(FILE_START)) return el("pre.text", section.trimEnd());
    const isOpen = room > 0;
    room -= linesOf(section).length;
    return fileDiff(nameIn(section), section, isOpen);
  });
  return elOf("div.files", parts);
}
