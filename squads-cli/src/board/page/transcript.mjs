// A run's steps, each with what it was asked, what it said and the tools that it called.

import { actions, button } from "./buttons.mjs";
import { el, elOf, fold } from "./dom.mjs";
import { badge, CUT_SHORT, counted, facts, money, problem } from "./format.mjs";
import { prose } from "./prose.mjs";
import { openStep } from "./step.mjs";

/** @import { RunResult, StepSummary, TranscriptCall, TranscriptReply, TranscriptStep } from "../../../../squads-node/lib/generated.js" */

/**
 * @param {RunResult} run
 * @param {TranscriptStep[]} told It lacks a step that failed before its prompt, and has those that have not ended.
 */
export function steps(run, told) {
  const ended = new Map(run.steps.map((step) => [step.key, step]));
  const talks = new Map(told.map((step) => [step.key, step]));
  const keys = [...new Set([...talks.keys(), ...ended.keys()])];
  const rows = keys.map((key) => step(run, key, ended.get(key), talks.get(key), keys.length === 1));
  return rows.length ? elOf("div.steps", rows) : el("small", "It has taken no step.");
}

/** @type {(run: RunResult, key: string, ended: StepSummary | undefined, talk: TranscriptStep | undefined, open: boolean) => HTMLElement} */
function step(run, key, ended, talk, open) {
  const calls = talk?.replies.flatMap((reply) => reply.calls).length ?? 0;
  const state = ended ? ended.error && "failed" : run.status === "running" ? "working" : "unfinished";
  const summary = [
    el("span.name.grow", el("b", ended?.agent ?? talk?.agent), ended?.title && el("span", ended.title)),
    state && badge(state),
    facts(calls > 0 && counted(calls, "tool call"), ended && money(ended.cost)),
  ];
  return fold({ class: "step", "data-key": key, open }, summary, () => [
    talk?.task && fold({ class: "call" }, ["What it was asked"], () => [el("pre.text", talk.task)]),
    ...(talk?.replies.flatMap(reply) ?? []),
    ended?.error && problem(ended.error),
    state === "unfinished" && run.status !== "waiting" && el("small", CUT_SHORT),
    actions(ended && button("Answer, receipt and prompt", () => openStep(run.id, key))),
  ]);
}

/** @param {TranscriptReply} reply */
const reply = ({ text, calls, fault }) => [
  text && prose(text),
  ...calls.map(toolCall),
  fault && el("p.reason.failed", `Sent back: ${fault}`),
];

/** @param {TranscriptCall} call */
function toolCall({ name, arguments: given, result, isError }) {
  const gist = Object.values(given ?? {}).find((value) => typeof value === "string");
  const state = isError ? badge("failed") : result == null && badge("unfinished");
  return fold({ class: "call" }, [el("b", name), el("code.grow.gist", gist ?? ""), state], () => [
    el("pre.text", JSON.stringify(given, null, 2)),
    result && el("pre.text", result),
  ]);
}
