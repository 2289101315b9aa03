// The ticks that choose calls to decide together, in the queue and on the page that reviews them.
// While that page is open its address says what is ticked, and the server draws the buttons from it.
import { all } from "./dom.js";

/** @param {string} selector */
const boxes = (selector) => /** @type {HTMLInputElement[]} */ (all(selector));

const reviewing = () => location.pathname === "/together";

/** Makes every box agree with the address. */
export function showTicks() {
  if (!reviewing()) return;
  const query = new URLSearchParams(location.search);
  /** @param {string} id */
  const ticked = (id) => query.has("id", id) && !query.has("skip", id);
  for (const box of boxes("#choice [name=id]")) box.checked = ticked(box.value);
  for (const box of boxes("[data-includes]")) box.checked = ticked(box.dataset.includes ?? "");
}

/**
 * Returns the address of the review after some boxes have changed, or "" if no review is open.
 * @param {HTMLInputElement[]} changed
 */
export function reviewAfter(changed) {
  if (!reviewing()) return "";
  const query = new URLSearchParams(location.search);
  for (const box of changed) {
    const id = box.dataset.includes ?? box.value;
    query.delete("skip", id);
    if (box.checked && !query.has("id", id)) query.append("id", id);
    if (!box.checked && query.has("id", id)) query.append("skip", id);
  }
  return `/together?${query}`;
}

/** Ticks each call in view that waits for the person or, if any call is ticked, unticks all. It returns the boxes. */
export function tickAll() {
  const ticked = boxes("#choice [name=id]:checked");
  const changed = ticked.length ? ticked : boxes("#choice li:has([data-yours]) [name=id]");
  for (const box of changed) box.checked = ticked.length === 0;
  return changed;
}
