// Providers written in JavaScript.
"use strict";

const { dump, fromCore } = require("./convert");

/** Throw this in a provider for a fault that may pass, such as a rate limit. The call is made again. */
class Retry extends Error {
  /**
   * @param {string} message
   * @param {{ after?: number }} options
   */
  constructor(message, { after } = {}) {
    super(message);
    this.after = after;
  }
}
Retry.prototype.name = "Retry";

/**
 * Makes one call, and gives its answer as JSON.
 * @param {import("./index").Provider} provider
 * @param {unknown} request
 * @param {AbortSignal} signal
 * @param {(piece: string) => boolean} stream Passes text on, and says whether more is wanted.
 */
async function ask(provider, request, signal, stream) {
  try {
    /** @type {any} */
    const reply = await provider(fromCore("Request", request), { signal });
    const isStreamed = typeof reply?.[Symbol.asyncIterator] === "function";
    return `{"reply":${dump("Reply", isStreamed ? await gathered(reply, stream) : reply)}}`;
  } catch (error) {
    if (!(error instanceof Retry)) throw error;
    return JSON.stringify({ retry: { message: error.message, after: Number(error.after ?? Number.NaN) } });
  }
}

/**
 * @param {AsyncIterable<unknown>} pieces
 * @param {(piece: string) => boolean} stream
 */
async function gathered(pieces, stream) {
  let [text, rest] = ["", {}];
  for await (const piece of pieces) {
    if (Object.getPrototypeOf(piece ?? "") === Object.prototype) rest = { ...rest, .../** @type {object} */ (piece) };
    else if (stream(dump(null, piece))) text += piece;
    else break;
  }
  return { text, ...rest };
}

module.exports = { Retry, ask };
