// One step: its answer, its receipt and its prompt.

import { call, problemOf } from "./api.mjs";
import { patchLines } from "./diff.mjs";
import { el, fold } from "./dom.mjs";
import { facts, money, problem } from "./format.mjs";
import { prose } from "./prose.mjs";
import { receipt } from "./receipt.mjs";
import { openSheet } from "./sheet.mjs";

/** @import { StepDetail } from "../../../../squads-node/lib/generated.js" */

/** @type {(run: string, key: string) => Promise<void>} */
export async function openStep(run, key) {
  const sheet = openSheet("wide");
  sheet.show([key], null, el("p.empty", "Loading"));
  /** @type {StepDetail | void} */
  const detail = await call("step_show", { run, key }).catch((it) => sheet.show([key], null, problem(problemOf(it))));
  if (!detail) return;
  const { step, prompt, answer, changes } = detail;
  const difference = () => [changes?.diff ? patchLines(changes.diff) : el("small", "Nothing.")];
  sheet.show(
    [step.agent],
    facts(`${step.model} through ${step.provider}`, `${step.seconds.toFixed(1)} s`, money(step.cost)),
    step.error && problem(step.error),
    answer && el("section.part", el("h3", "Answer"), prose(answer)),
    prompt.text ? receipt(detail) : el("small", "It ended before it was shown a prompt."),
    changes && fold({ class: "step" }, [el("b", "What changed since its step before")], difference),
    prompt.text && fold({ class: "step" }, [el("b", "Prompt")], () => [el("pre.text", prompt.text)]),
  );
}
