// Shows what agents wrote: Markdown that the core has made into a tree, and lines of plain text.

import { el, elOf } from "./dom.mjs";

/** @import { Child } from "./dom.mjs" */
/** @typedef {string | { tag: string, href?: string, start?: number, right?: boolean, children: Tree[] }} Tree */

const ADDRESS = /(https?:\/\/[^\s<>"`]*[^\s<>"`.,;:!?')\]])/;

/**
 * A link out of the board, which tells the other site nothing of this address. Any other kind is left as its label.
 * @param {string} href
 * @param {Child[]} label
 */
export function link(href, ...label) {
  if (!/^(https?:\/\/|mailto:)/.test(href)) return el("span", ...label);
  return el("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, ...label);
}

/** @param {string} href */
export const isHttps = (href) => href.startsWith("https://");

/**
 * A link that looks like one of the board's own buttons, and so leads only to an https address.
 * @type {(href: string, label: string) => HTMLElement | false}
 */
export function linkButton(href, label) {
  const element = link(href, label);
  element.classList.add("button");
  return isHttps(href) && element;
}

/** @param {string} text */
const withLinks = (text) => text.split(ADDRESS).map((part, at) => (at % 2 ? link(part, part) : part));

/**
 * A line of text with its `code` and its addresses set apart.
 * @param {string} text
 * @returns {Child[]}
 */
export const inline = (text) =>
  text.split(/`([^`\n]+)`/).flatMap((part, at) => (at % 2 ? [el("code", part)] : withLinks(part)));

/**
 * @param {Tree} node
 * @param {boolean} isLiteral Whether it is in code or in a link already.
 * @returns {Child[]}
 */
function build(node, isLiteral) {
  if (typeof node === "string") return isLiteral ? [node] : withLinks(node);
  const { tag, href, start, right } = node;
  const children = node.children.flatMap((child) => build(child, isLiteral || ["a", "code", "pre"].includes(tag)));
  if (href) return [link(href, ...(children.length ? children : [href]))];
  const element = elOf(right ? `${tag}.right` : tag, children);
  if (start != null) element.setAttribute("start", String(start));
  return [tag === "table" ? el("div.scrolls", { tabindex: "0" }, element) : element];
}

/** @param {string | Tree[]} markdown A field that the server has made into a tree, unless it is empty. */
export function prose(markdown) {
  const nodes = typeof markdown === "string" ? [markdown] : markdown;
  return elOf(
    "div.prose",
    nodes.flatMap((node) => build(node, false)),
  );
}
