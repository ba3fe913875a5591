#!/usr/bin/env node
"use strict";

const { command, native } = require("./native");

// Taking away the last listener puts the system's default in place of Node's handler,
// which would end the process before a run could be cancelled.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => {}).removeAllListeners(signal);

process.exitCode = native.runCommand(process.argv.slice(2), command);
