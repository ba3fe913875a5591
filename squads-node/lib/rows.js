// A batch as its caller gets it: an array of rows, and a line that shows how far it has come.
"use strict";

const { SquadsError } = require("./errors");

/** @import { MapDetails, ProgressOptions, Run } from "./index" */

const REDRAW_MS = 100;

/**
 * @param {Run} run
 * @param {ProgressOptions["progress"]} progress
 */
async function rowsOf(run, progress = process.stderr.isTTY) {
  let [line, drawnAt] = ["", 0];
  try {
    for await (const event of run) {
      if (event.type !== "progress" || !progress) continue;
      if (progress !== true) progress(event);
      else line = `\r${event.text}`;
      if (line && Date.now() - drawnAt > REDRAW_MS) {
        drawnAt = Date.now();
        process.stderr.write(line);
      }
    }
  } finally {
    // The caller's `progress` may have thrown.
    run.cancel();
    if (line) process.stderr.write(`${line}\n`);
  }
  const { id, status, error, cost, details } = await run.result;
  if (!details) throw new SquadsError(error ?? { message: "the batch has no rows", kind: "failed" });
  const { rows } = /** @type {MapDetails} */ (details);
  for (const [key, value] of Object.entries({ id, status, error, cost })) Object.defineProperty(rows, key, { value });
  return rows;
}

module.exports = { rowsOf };
