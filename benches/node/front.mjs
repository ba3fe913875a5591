// Makes one call for each line of its input, and prints its milliseconds: `front.mjs WORKSPACE`.
import assert from "node:assert";
import { createInterface } from "node:readline";
import { Workspace } from "squads";

/** @param {string} name */
const camel = (name) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());

const workspace = Workspace.open(process.argv[2]);
for await (const line of createInterface({ input: process.stdin })) {
  const { method, required, optional, options } = JSON.parse(line);
  const named = Object.entries({ ...optional, ...options }).map(([key, value]) => [camel(key), value]);
  const given = [...Object.values(required), Object.fromEntries(named)];
  const began = performance.now();
  const result = await workspace[camel(method)](...given);
  const elapsed = performance.now() - began;
  assert(!options || result.status === "done", result.error);
  console.log(elapsed);
}
