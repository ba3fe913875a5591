// Makes methods from the generated tables, and sorts their arguments.
"use strict";

const { camel, checkKeys, dump, keysOf } = require("./convert");

/** @import { Fields, Shape } from "./convert" */
/** @typedef {{ required: Fields, optional: Fields, output: Shape }} Method */

/**
 * Gives a class the method `name`, as JavaScript spells it.
 * @template T
 * @param {{ prototype: T }} owner
 * @param {string} name
 * @param {(this: T, ...given: any[]) => unknown} value
 */
function define({ prototype }, name, value) {
  Object.defineProperty(value, "name", { value: camel(name) });
  Object.defineProperty(prototype, camel(name), { value, writable: true, configurable: true });
}

/**
 * Sorts a method's arguments into its own parameters and the options that it shares with others.
 * @param {string} name
 * @param {Method} method
 * @param {any[]} given
 * @param {string[]} sharedKeys
 */
function split(name, { required, optional }, given, sharedKeys) {
  const positional = Object.keys(required).map((key, place) => [camel(key), given[place]]);
  const options = given[positional.length] ?? {};
  checkKeys(camel(name), options, [...keysOf({ fields: optional }), ...sharedKeys]);
  const named = Object.entries(options).filter(([, value]) => value !== null);
  const own = [...positional, ...named.filter(([key]) => !sharedKeys.includes(key))];
  return {
    parameters: Object.fromEntries(own),
    shared: Object.fromEntries(named.filter(([key]) => sharedKeys.includes(key))),
  };
}

/**
 * A method's own parameters as JSON.
 * @param {Method} method
 * @param {unknown} parameters
 */
const dumpOwn = ({ required, optional }, parameters) => dump({ fields: { ...required, ...optional } }, parameters);

module.exports = { define, dumpOwn, split };
