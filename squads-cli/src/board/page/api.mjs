// Calls the server's operations, or looks their results up in a static copy.

/** @import { Problem } from "../../../../squads-node/lib/generated.js" */

/** Fields whose keys are someone else's, and are shown as they are. */
const OPAQUE = new Set(["arguments", "details", "metadata", "parameters", "value"]);

/**
 * `squads` is a list in some results, and keyed by their ids in others.
 * @type {(key: string, field: unknown) => boolean}
 */
const isOpaque = (key, field) => OPAQUE.has(key) || (key === "squads" && !Array.isArray(field));

/** A call that the server has turned down. */
export class Refusal extends Error {
  /**
   * @param {Pick<Problem, "message"> & Partial<Problem>} problem
   * @param {boolean} isForbidden Whether it was the page's token that was refused.
   */
  constructor(problem, isForbidden = false) {
    super(problem.message);
    this.problem = problem;
    this.isForbidden = isForbidden;
  }
}

/**
 * Gives fields the names that the generated types have.
 * @param {unknown} value
 * @returns {any}
 */
function camelCased(value) {
  if (Array.isArray(value)) return value.map(camelCased);
  if (value === null || typeof value !== "object") return value;
  const fields = Object.entries(value).map(([key, field]) => [
    key.replace(/_(.)/g, (_, letter) => letter.toUpperCase()),
    isOpaque(key, field) ? field : camelCased(field),
  ]);
  return Object.fromEntries(fields);
}

/** @type {{ operation: string, parameters: Record<string, unknown>, result?: unknown, problem?: Problem }[] | null} */
const snapshot = camelCased(JSON.parse(document.getElementById("snapshot")?.textContent ?? "null"));

/** Whether this is a static copy, which has no server and so no button that acts. */
export const isCopy = snapshot !== null;

/**
 * Fields that hold Markdown come as trees, for `prose`.
 * @param {string} operation
 * @param {Record<string, unknown>} parameters
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export async function call(operation, parameters = {}, signal = undefined) {
  if (snapshot) {
    const isAsked = (/** @type {[string, unknown]} */ [name, value]) => name === "limit" || parameters[name] === value;
    const kept = snapshot.find((it) => it.operation === operation && Object.entries(it.parameters).every(isAsked));
    if (kept?.result) return kept.result;
    throw new Refusal(kept?.problem ?? { message: "This copy holds only the latest runs and steps." });
  }
  const body = JSON.stringify(parameters);
  const response = await fetch(`/api/${operation}${location.search}`, { method: "POST", body, signal });
  if (response.ok) return camelCased(await response.json());
  if (response.status === 400) throw new Refusal(await response.json());
  throw new Refusal({ message: (await response.text()) || response.statusText }, response.status === 403);
}

/**
 * Starts or resumes a run, and gives what to say of it. One that has ended at once without success is a refusal.
 * @param {"run" | "resume"} operation
 * @param {Record<string, unknown>} parameters
 * @param {string} ifRunning
 */
export async function play(operation, parameters, ifRunning) {
  const { status, error } = await call(operation, parameters);
  if (status === "running") return ifRunning;
  if (status === "done") return "The run is done.";
  if (status === "waiting") return "The run waits for you.";
  throw new Refusal({ ...error, message: `The run has ended at once (${status}): ${error?.message ?? ""}` });
}

/**
 * What to tell the person of a call that failed.
 * @param {unknown} error
 */
export function problemOf(error) {
  if (error instanceof Refusal) return error.problem;
  return { message: "The board's server gave no answer, so this may not have been done." };
}
