// A run that is under way. It plays on other threads, and its signals arrive on the event loop.
"use strict";

const { AsyncLocalStorage, AsyncResource } = require("node:async_hooks");
const { inspect } = require("node:util");
const { fromCore } = require("./convert");
const { SquadsError, guarded } = require("./errors");

/** @import { Event, RunResult } from "./index" */
/** @typedef {InstanceType<typeof import("./functions").Functions>} Functions */

/** Holds `true` while a run waits for this code, so that a run started here does not queue behind it. */
const inARun = new AsyncLocalStorage();

class Run {
  #native;
  /** @type {Event[]} */
  #events = [];
  /** @type {(() => void)[]} */
  #waiting = [];
  /** @type {Map<number, AbortController>} */
  #calls = new Map();
  /** @type {{ exception: unknown } | undefined} */
  #thrown;
  #hasEnded = false;
  #keepsEvents;
  #spans;

  /**
   * @param {(listener: (signal: string) => void) => any} start
   * @param {{ functions: Functions, signal?: AbortSignal, keepsEvents: boolean }} options
   */
  constructor(start, { functions, signal, keepsEvents }) {
    this.#keepsEvents = keepsEvents;
    this.#spans = functions.spans;
    const abort = () => this.cancel();
    /** @type {(last: any) => void} */
    let end;
    /** @type {Promise<RunResult>} */
    this.result = new Promise((resolve) => {
      end = resolve;
    }).then(async (last) => {
      signal?.removeEventListener("abort", abort);
      if (last.signal === "raised") {
        const exception = this.#thrown?.exception;
        // Unlike an assignment, this passes over an error that is frozen.
        if (exception instanceof Error) Reflect.set(exception, "squadsRun", last.run);
        throw exception;
      }
      signal?.throwIfAborted();
      if (last.error) throw new SquadsError(last.error);
      const result = fromCore("RunResult", last.result);
      const rows = (result.flow === "map" && result.details?.rows) || [];
      for (const answered of [result, ...rows]) {
        if (functions.outputType && answered.value !== null) {
          answered.value = await functions.outputType.read(answered.value);
        }
      }
      return result;
    });
    // A caller that only iterates hears of a failure there.
    this.result.catch(() => {});

    const listener = (/** @type {string} */ text) => {
      const news = JSON.parse(text);
      if (news.signal === "event") this.#keep(news.event);
      else if (news.signal === "call") this.#call(news.call, news, functions);
      else if (news.signal === "span") functions.spans?.take(news.span);
      else if (news.signal === "abandon") this.#calls.get(news.call)?.abort();
      else {
        this.#hasEnded = true;
        end(news);
      }
      for (const wake of this.#waiting.splice(0)) wake();
    };
    this.#native = guarded(() => start(AsyncResource.bind(listener)));
    signal?.addEventListener("abort", abort);
  }

  /**
   * @param {string} key
   * @param {string | null} answer
   */
  reply(key, answer) {
    guarded(() => this.#native.reply(key, answer));
  }

  /**
   * Calls the program's `body`, which `run` waits for.
   * @template T
   * @param {Run} run
   * @param {() => T} body
   */
  static around(run, body) {
    return inARun.run(true, () => (run.#spans ? run.#spans.withinRun(body) : body()));
  }

  cancel() {
    this.#native.cancel();
  }

  async *[Symbol.asyncIterator]() {
    while (!this.#hasEnded || this.#events.length > 0) {
      const event = this.#events.shift();
      if (event) yield event;
      else await new Promise((wake) => this.#waiting.push(() => wake(undefined)));
    }
    await this.result;
  }

  /** @param {unknown} event */
  #keep(event) {
    if (this.#keepsEvents) this.#events.push(fromCore("Event", event));
  }

  /**
   * @param {number} call
   * @param {any} asked
   * @param {Functions} functions
   */
  async #call(call, asked, functions) {
    const controller = new AbortController();
    this.#calls.set(call, controller);
    try {
      const stream = (/** @type {string} */ piece) => guarded(() => this.#native.stream(call, piece));
      const ask = () => inARun.run(true, () => functions.answer(asked, controller.signal, stream));
      const answer = await (functions.spans?.within(asked.span, ask) ?? ask());
      guarded(() => this.#native.answer(call, answer));
    } catch (exception) {
      if (controller.signal.aborted) return;
      this.#thrown ??= { exception };
      this.#native.fail(call, exception instanceof Error ? String(exception) : inspect(exception));
    } finally {
      this.#calls.delete(call);
    }
  }
}

module.exports = { Run, inARun };
