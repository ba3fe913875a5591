// Node finds the names in the object below for `import` too, so one file serves both module systems.
"use strict";

const { countTokens, fit, fitMessages } = require("./context");
const { SquadsError } = require("./errors");
const { scripted } = require("./scripted");
const { Workspace } = require("./workspace");

module.exports = { SquadsError, Workspace, countTokens, fit, fitMessages, scripted };
