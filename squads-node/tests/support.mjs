import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Workspace } from "squads";

export const ANALYST = "research/analyst";

/** The starter workspace with no variables, which is removed after the test. */
export function starter(test, options = {}) {
  const folder = mkdtempSync(join(tmpdir(), "squads-"));
  test.after(() => rmSync(folder, { recursive: true }));
  Workspace.init(folder);
  return Workspace.open(folder, { env: {}, ...options });
}

export function write(ws, path, text) {
  writeFileSync(join(ws.root, ".agents", path), text);
}
