// Builds elements, and brings the page in line with them. Text is only ever added as text nodes, never as markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | boolean | null | undefined | Record<string, string> | ((event: any) => unknown)>} Attributes */

const HANDLERS = /** @type {const} */ (["onclick", "onchange", "onsubmit"]);
/** What the person or a pending call has set, and a redraw must leave alone. */
const LIVE_ATTRIBUTES = new Set(["open", "aria-disabled", "tabindex"]);

/** @type {WeakMap<Node, () => Child[]>} */
const foldContents = new WeakMap();

const UNSEEN = new RegExp(document.body.dataset.unseen ?? "", "gu");

/**
 * Spells out the characters that would hide text or turn it round, so that a person approves what they read.
 * All text on the page comes through here.
 * @param {Node | string} child
 */
function visible(child) {
  if (typeof child !== "string") return child;
  return child.replaceAll("\r\n", "\n").replace(UNSEEN, (it) => `‹U+${it.charCodeAt(0).toString(16).toUpperCase()}›`);
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @param {string} name A tag and its classes, as in `li.card.done`.
 * @param {(Child | Attributes)[]} parts Children, and objects of attributes. `data-key` names it among its siblings.
 */
export function el(name, ...parts) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const part of parts) {
    if (!part) continue;
    if (typeof part === "string" || part instanceof Node) element.append(visible(part));
    else for (const [name, value] of Object.entries(part)) setAttribute(element, name, value);
  }
  return element;
}

/**
 * `el` for a list that may be too long to spread into a call.
 * @param {string} name
 * @param {Child[]} children
 */
export function elOf(name, children) {
  const element = el(name);
  for (const child of children) if (child) element.append(visible(child));
  return element;
}

/**
 * @param {HTMLElement} element
 * @param {string} name
 * @param {Attributes[string]} value
 */
function setAttribute(element, name, value) {
  if (value == null || value === false) return;
  if (typeof value === "function") Object.assign(element, { [name]: value });
  else if (typeof value === "object") for (const [it, as] of Object.entries(value)) element.style.setProperty(it, as);
  else element.setAttribute(name, value === true ? "" : value);
}

/**
 * A part that unfolds. Its content is built only while it is open.
 * @param {Attributes} attributes
 * @param {Child[]} summary
 * @param {() => Child[]} content
 */
export function fold(attributes, summary, content) {
  const details = el("details", attributes, el("summary", ...summary), el("div.unfolded"));
  foldContents.set(details, content);
  details.addEventListener("toggle", () => unfold(details));
  unfold(details);
  return details;
}

/** @param {Element} details */
function unfold(details) {
  const [content, body] = [foldContents.get(details), details.lastElementChild];
  if (content && body && details.hasAttribute("open")) matchChildren(body, nodesOf(content()));
}

/** @param {Child[]} children */
const nodesOf = (children) => [...elOf("div", children).childNodes];

/**
 * Gives `parent` these children by changing only what differs. So the focus, what was typed, selected or unfolded,
 * and each scroll position stay. If what had the focus goes, the nearest thing around it takes it.
 * @param {HTMLElement} parent
 * @param {Child[]} children
 */
export function draw(parent, ...children) {
  const focused = [];
  for (let it = document.activeElement; it && parent.contains(it); it = it.parentElement) focused.push(it);
  matchChildren(parent, nodesOf(children));
  const heir = focused.find((element) => element.isConnected);
  if (heir instanceof HTMLElement && heir !== document.activeElement) {
    if (heir.tabIndex < 0) heir.tabIndex = -1;
    heir.focus({ preventScroll: true });
  }
}

/** @param {Node} node */
const keyOf = (node) =>
  node instanceof HTMLElement ? `${node.tagName} ${node.dataset.key ?? node.classList[0] ?? ""}` : node.nodeName;

/**
 * @param {Element} parent
 * @param {ChildNode[]} wanted
 */
function matchChildren(parent, wanted) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of [...parent.childNodes].reverse()) {
    if (!spare.get(keyOf(node))?.push(node)) spare.set(keyOf(node), [node]);
  }
  const nodes = wanted.map((node) => match(spare.get(keyOf(node))?.pop(), node));
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * @param {ChildNode | undefined} shown
 * @param {ChildNode} wanted
 */
function match(shown, wanted) {
  if (shown instanceof Text && shown.data !== wanted.nodeValue) shown.data = wanted.nodeValue ?? "";
  if (!(shown instanceof HTMLElement && wanted instanceof HTMLElement)) return shown ?? wanted;
  for (const name of new Set([...shown.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (LIVE_ATTRIBUTES.has(name) || value === shown.getAttribute(name)) continue;
    // The page's policy allows no `style` attribute, but lets a script set the same.
    if (name === "style") shown.style.cssText = wanted.style.cssText;
    else if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  for (const name of HANDLERS) Object.assign(shown, { [name]: wanted[name] });
  const content = foldContents.get(wanted);
  if (content) {
    foldContents.set(shown, content);
    match(shown.childNodes[0], wanted.childNodes[0]);
    unfold(shown);
  } else {
    matchChildren(shown, [...wanted.childNodes]);
  }
  return shown;
}
