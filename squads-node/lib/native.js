// Loads the native module, and says what to do if it is not there.
"use strict";

const { existsSync } = require("node:fs");
const { join } = require("node:path");
const { SquadsError } = require("./errors");

const system = `${process.platform}-${process.arch}`;
const addon = join(__dirname, `squads.${system}.node`);
if (!existsSync(addon)) {
  throw new SquadsError({
    message: `this copy of squads has no native module for ${system}`,
    hint: "install the package built for this system, or install from git with Rust and let npm run its `prepare` script",
  });
}

exports.native = require(addon);

/** How to start the `squads` command again, as vendor commands do for `squads mcp`. */
exports.command = [process.execPath, join(__dirname, "command.js")];
