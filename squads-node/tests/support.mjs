import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Workspace } from "squads";

export const ANALYST = "research/analyst";

/** An empty folder, which is removed after the test. */
export function scratch(test) {
  const folder = mkdtempSync(join(tmpdir(), "squads-"));
  test.after(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** The starter workspace with no variables. */
export function starter(test, options = {}) {
  const folder = scratch(test);
  Workspace.init(folder);
  return Workspace.open(folder, { env: {}, ...options });
}

export function write(ws, path, text) {
  writeFileSync(join(ws.root, ".agents", path), text);
}
