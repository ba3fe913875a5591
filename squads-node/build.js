// Builds the native module into lib/. npm runs this when it packs the package or installs it from git.
"use strict";

const { spawnSync } = require("node:child_process");
const { copyFileSync, rmSync } = require("node:fs");
const { join } = require("node:path");

const { CARGO = "cargo", SQUADS_PROFILE = "release" } = process.env;
const flags = ["--locked", "--profile", SQUADS_PROFILE, "--message-format", "json-render-diagnostics"];
const cargo = spawnSync(CARGO, ["build", "--package", "squads-node", ...flags], {
  cwd: __dirname,
  stdio: ["ignore", "pipe", "inherit"],
  encoding: "utf8",
  maxBuffer: Infinity,
});
if (cargo.error) console.error("Building squads from source needs Rust 1.95 or later: https://rustup.rs");
if (cargo.status !== 0) process.exit(1);

const messages = cargo.stdout.trim().split("\n");
const artifact = messages
  .map((line) => JSON.parse(line))
  .find((message) => message.filenames && message.target.name === "squads_node");
const library = artifact.filenames.find((/** @type {string} */ file) => /\.(so|dylib|dll)$/.test(file));
const addon = join(__dirname, "lib", `squads.${process.platform}-${process.arch}.node`);
// Writing over a library that is loaded would crash the process that has it.
rmSync(addon, { force: true });
copyFileSync(library, addon);
