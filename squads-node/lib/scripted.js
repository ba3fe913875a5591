// A model that says what it is told to.
"use strict";

const { SquadsError } = require("./errors");

/** @type {typeof import("./index").scripted} */
function scripted(replies = {}, { otherwise } = {}) {
  const queues = new Map(Object.entries(replies).map(([agent, lines]) => [agent, [lines].flat()]));
  /** @type {import("./index").Request[]} */
  const requests = [];
  /** @type {import("./index").Provider} */
  const provider = (request) => {
    requests.push(request);
    const reply = queues.get(request.agent)?.shift() ?? otherwise;
    if (reply === undefined) throw new SquadsError({ message: `the script has no reply for ${request.agent}` });
    return reply;
  };
  return Object.assign(provider, { free: true, requests });
}

module.exports = { scripted };
