// Times the Node package beside its peer: `peers.mjs PACKAGE_JOB FOLDER`. `benches/packages` runs it.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { OutputMode, PromptElement, renderPrompt, UserMessage } from "@vscode/prompt-tsx";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { fit, Workspace } from "squads";

const [packageJob, folder] = process.argv.slice(2);
const options = { maxTokens: 16_000, model: "gpt-4o" };
const count = (text) => countTokens(text, { disallowedSpecial: new Set() });

function withSquads(texts) {
  const layers = texts.map((text, n) => ({ name: `layer${n}`, text }));
  return fit(layers, options).text;
}

// A message for each layer, which is faster than text chunks. `vscpp` is what its JSX compiles to.
class Layers extends PromptElement {
  render() {
    const messages = this.props.texts.map((text, n) => vscpp(UserMessage, { priority: 100 - n }, text));
    return vscpp(vscppf, null, messages);
  }
}
const textOf = (message) => message.content.map((part) => part.text).join("");
const tokenizer = {
  mode: OutputMode.Raw,
  tokenLength: (part) => count(part.text),
  countMessageTokens: (message) => count(textOf(message)),
};

async function withPromptTsx(texts) {
  const { messages } = await renderPrompt(Layers, { texts }, { modelMaxPromptTokens: options.maxTokens }, tokenizer);
  return messages.map(textOf).join("");
}

const samples = {};
function note(name, milliseconds) {
  samples[name] ??= [];
  samples[name].push(milliseconds);
}
const median = (name) => samples[name].toSorted((a, b) => a - b)[samples[name].length >> 1];
const inside = (path) => readdirSync(path).map((name) => join(path, name));

for (const round of inside(join(folder, "rounds"))) {
  const texts = inside(round).map((path) => readFileSync(path, "utf8"));
  for (const [name, work] of Object.entries({ squads: withSquads, peer: withPromptTsx })) {
    let text;
    for (const kind of ["new", "repeated"]) {
      // CPU time, since a busy machine interrupts long calls more often than short ones.
      const began = process.cpuUsage();
      text = await work(texts);
      const { user, system } = process.cpuUsage(began);
      note(`${name} ${kind}`, (user + system) / 1000);
    }
    assert.ok(count(text) > options.maxTokens * 0.6 && count(text) <= options.maxTokens, name);
  }
}

const ws = Workspace.open(folder, { env: {} });
for (let round = 0; round < 20; round++) {
  note("Rust", Number(execFileSync(packageJob, ["time", folder])));
  for (let call = 0; call < 200; call++) {
    const began = performance.now();
    ws.compile("team/worker", options);
    note("compile", performance.now() - began);
  }
}

for (const [kind, ours, peer, theirs] of [
  ["`fit`, new text", "squads new", "prompt-tsx", "peer new"],
  ["`fit`, repeated text", "squads repeated", "prompt-tsx", "peer repeated"],
  ["`compile`, files unchanged", "compile", "the Rust call", "Rust"],
]) {
  const [mine, other] = [median(ours), median(theirs)];
  console.log(
    `| Node | ${kind} | ${mine.toFixed(3)} ms | ${peer} | ${other.toFixed(3)} ms | ${(other / mine).toFixed(2)}x |`,
  );
}
