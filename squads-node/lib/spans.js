// Gives a run's spans to the program's own OpenTelemetry. The core decides all that they say.
"use strict";

const { dirname } = require("node:path");
const { version } = require("../../package.json");

/** Where every copy of the API keeps what a program has registered. */
const REGISTRY = Symbol.for("opentelemetry.js.api.1");

/** @type {any} */
let api;

/** From beside this package, or else from beside the program, as when the package is linked. */
function load() {
  try {
    return require(
      require.resolve("@opentelemetry/api", { paths: [__dirname, dirname(process.argv[1] ?? __filename)] }),
    );
  } catch {
    process.emitWarning("squads cannot find @opentelemetry/api, so its runs have no spans");
    return null;
  }
}

/** Those of one run, under the span that is active where this is made. */
class Spans {
  #tracer = api.trace.getTracer("squads", version);
  #caller = api.context.active();
  /** @type {Map<number | null, any>} */
  #open = new Map();

  /** Nothing is loaded unless the program has registered a tracer provider. */
  static ifWanted() {
    if (!Reflect.get(globalThis, REGISTRY)?.trace) return undefined;
    if (api === undefined) api = load();
    return api ? new Spans() : undefined;
  }

  /**
   * A sampler or a processor that throws costs a span, and not the run.
   * @param {any} news
   */
  take(news) {
    try {
      if (news.type === "started") this.#start(news);
      else this.#end(news);
    } catch (error) {
      api.diag.error("squads lost a span", error);
    }
  }

  /**
   * @template T
   * @param {number | null} span
   * @param {() => T} work
   * @returns {T}
   */
  within(span, work) {
    return api.context.with(this.#contextOf(span), work);
  }

  /**
   * The same, in the span of the run itself.
   * @template T
   * @param {() => T} work
   */
  withinRun(work) {
    return this.within(this.#open.keys().next().value ?? null, work);
  }

  /** @param {number | null} span */
  #contextOf(span) {
    return this.#open.has(span) ? api.trace.setSpan(this.#caller, this.#open.get(span)) : this.#caller;
  }

  /** @param {any} news */
  #start({ id, parent, name, kind, time, attributes }) {
    const options = { kind: api.SpanKind[kind.toUpperCase()], attributes, startTime: hrTime(time) };
    this.#open.set(id, this.#tracer.startSpan(name, options, this.#contextOf(parent)));
  }

  /** @param {any} news */
  #end({ id, time, attributes, error }) {
    const span = this.#open.get(id);
    this.#open.delete(id);
    span?.setAttributes(attributes);
    if (error !== null) span?.setStatus({ code: api.SpanStatusCode.ERROR, message: error });
    span?.end(hrTime(time));
  }
}

/** @param {number} microseconds */
const hrTime = (microseconds) => [Math.floor(microseconds / 1e6), (microseconds % 1e6) * 1e3];

module.exports = { Spans };
