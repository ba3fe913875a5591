// Keeps a click from landing on a button that the person has not seen there.

/** Longer than a double click, and than it takes to notice that something has moved. */
const SETTLE_MS = 700;

/** @type {WeakMap<Element, number>} */
const holds = new WeakMap();

/** @param {Element} element */
export const isHeld = (element) => Boolean(holds.get(element));

/**
 * Keeps a button from acting until `work` has ended. It is not disabled, since it would lose the focus.
 * @param {Element} element
 * @param {Promise<unknown>} work
 */
export async function hold(element, work) {
  const change = (/** @type {number} */ by) => {
    holds.set(element, (holds.get(element) ?? 0) + by);
    element.ariaDisabled = isHeld(element) ? "true" : null;
  };
  change(1);
  await work.finally(() => change(-1));
}

function places() {
  const place = (/** @type {DOMRect} */ { x, y }) => `${Math.round(x)} ${Math.round(y)}`;
  return new Map([...document.querySelectorAll(".acts")].map((it) => [it, place(it.getBoundingClientRect())]));
}

/**
 * Changes the page, after which every action that is new or has moved waits a moment, in whichever section it is.
 * @param {() => void} change
 */
export function guarded(change) {
  const before = places();
  change();
  const settled = new Promise((resolve) => setTimeout(resolve, SETTLE_MS));
  for (const [element, place] of places()) if (before.get(element) !== place) hold(element, settled);
}
