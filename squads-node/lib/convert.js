// Renames the core's keys to camelCase and back, and leaves the user's own keys as they are.
//
// A shape from tables.js is null for a value to leave alone, the name of another shape, or an
// object with one key: `fields`, `list`, `map`, `oneOf`, or `is` for the tag of a choice.
"use strict";

const { fileURLToPath } = require("node:url");
const { SquadsError } = require("./errors");
const { shapes } = require("./tables");

/** @typedef {{ [field: string]: Shape }} Fields */
/** @typedef {null | string | { fields?: Fields, list?: Shape, map?: Shape, oneOf?: Shape[], is?: string }} Shape */

/** @param {string} name */
const camel = (name) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
/** @param {string} name */
const same = (name) => name;

/**
 * @param {Shape} shape
 * @returns {Exclude<Shape, string>}
 */
function resolve(shape) {
  return typeof shape === "string" ? resolve(/** @type {Fields} */ (shapes)[shape]) : shape;
}

/**
 * Makes a function that respells each field `from` one way `to` the other.
 * @param {typeof same} from
 * @param {typeof same} to
 */
function renamer(from, to) {
  /** @type {(shape: Shape, value: any) => boolean} */
  const describes = (shape, value) => {
    const { fields, list, oneOf } = resolve(shape) ?? {};
    if (oneOf) return oneOf.some((choice) => describes(choice, value));
    if (!fields) return Array.isArray(value) === Boolean(list);
    const tag = Object.keys(fields).find((name) => resolve(fields[name])?.is);
    if (tag) return value[from(tag)] === resolve(fields[tag])?.is;
    return Object.keys(value).every((key) => Object.keys(fields).some((name) => from(name) === key));
  };

  /**
   * Worked out once for each shape, since a result can hold many thousand records.
   * @type {WeakMap<Fields, Map<string, [string, Shape]>>}
   */
  const spellings = new WeakMap();
  /** @param {Fields} fields */
  const spellingsOf = (fields) => {
    const known =
      spellings.get(fields) ?? new Map(Object.entries(fields).map(([name, shape]) => [from(name), [to(name), shape]]));
    spellings.set(fields, known);
    return known;
  };

  /** @type {(shape: Shape, value: any) => any} */
  const rename = (shape, value) => {
    if (typeof value !== "object" || value === null) return value;
    const { fields, list, map, oneOf } = resolve(shape) ?? {};
    if (oneOf) return rename(oneOf.find((choice) => describes(choice, value)) ?? null, value);
    if (Array.isArray(value)) return list ? value.map((item) => rename(list, item)) : value;
    if (map) return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, rename(map, item)]));
    if (!fields) return value;
    const known = spellingsOf(fields);
    /** @type {Record<string, unknown>} */
    let renamed = {};
    for (const key of Object.keys(value)) {
      const field = known.get(key);
      if (field) renamed[field[0]] = rename(field[1], value[key]);
      // An assignment would take a user's key `__proto__` for the prototype.
      else renamed = { ...renamed, [key]: value[key] };
    }
    return renamed;
  };
  return rename;
}

const fromCore = renamer(same, camel);
const toCore = renamer(camel, same);

/**
 * JSON for the core.
 * @param {Shape} shape
 * @param {unknown} value
 */
function dump(shape, value) {
  return JSON.stringify(toCore(shape, value ?? null), function (key, item) {
    // JSON would spell it null, which stands for the default: a budget of NaN must not become one of $5.
    if (typeof item === "number" && !Number.isFinite(item)) throw new SquadsError({ message: `${key} is ${item}` });
    return this[key] instanceof URL ? fileURLToPath(this[key]) : item;
  });
}

/**
 * The names of a record's fields, as JavaScript spells them.
 * @param {Shape} shape
 */
const keysOf = (shape) => Object.keys(resolve(shape)?.fields ?? {}).map(camel);

/**
 * Refuses a misspelt option, which would otherwise be ignored.
 * @param {string} what
 * @param {unknown} options
 * @param {string[]} known
 */
function checkKeys(what, options, known) {
  if (typeof options !== "object" || options === null) {
    throw new SquadsError({ message: `${what} takes an object here`, hint: `its keys are ${known.join(", ")}` });
  }
  const key = Object.keys(options).find((name) => !known.includes(name));
  if (key) throw new SquadsError({ message: `${what} has no \`${key}\``, hint: `choose from ${known.join(", ")}` });
}

module.exports = { camel, checkKeys, dump, fromCore, keysOf };
