// Small helpers for the document.

/**
 * Returns an element that the shell is known to have.
 * @param {string} id
 */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @param {string} selector
 * @param {ParentNode} [within]
 */
export const all = (selector, within = document) => /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);

/** @param {HTMLElement} element */
export const visible = (element) => element.getClientRects().length > 0;

/**
 * @param {unknown} element
 * @returns {element is HTMLInputElement | HTMLTextAreaElement}
 */
export const isField = (element) => element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement;

/** @param {unknown} error */
export const message = (error) => (error instanceof Error ? error.message : String(error));

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} [submitter]
 */
export const fields = (form, submitter) => new URLSearchParams([...new FormData(form, submitter)].map(([name, value]) => [name, String(value)]));

/**
 * Replaces a region with a page from the server. With `keep`, what the person
 * has typed, ticked, opened and focused carries over by id.
 * @param {HTMLElement} region
 * @param {string} html
 * @param {boolean} keep
 */
export function paint(region, html, keep) {
  const before = keep ? all("input[id], textarea[id], details[id]", region) : [];
  const focused = region.contains(document.activeElement) ? document.activeElement : null;
  const selection = isField(focused) ? [focused.selectionStart, focused.selectionEnd] : [null];
  const rejecting = keep && region.querySelector("[data-rejecting]");
  region.innerHTML = html;
  for (const old of before) {
    const fresh = document.getElementById(old.id);
    if (old instanceof HTMLInputElement && fresh instanceof HTMLInputElement) [fresh.value, fresh.checked] = [old.value, old.checked];
    if (old instanceof HTMLTextAreaElement && fresh instanceof HTMLTextAreaElement) fresh.value = old.value;
    if (old instanceof HTMLDetailsElement && fresh instanceof HTMLDetailsElement) fresh.open = old.open;
  }
  if (rejecting) region.querySelector(".bar")?.toggleAttribute("data-rejecting", true);
  if (keep && focused) {
    const href = focused.getAttribute("href");
    const fresh = document.getElementById(focused.id) ?? all("a[href]", region).find((a) => a.getAttribute("href") === href);
    fresh?.focus({ preventScroll: true });
    if (isField(fresh) && selection[0] !== null) fresh.setSelectionRange(selection[0], selection[1]);
  }
  tellTimes();
}

/** @param {number} seconds */
function span(seconds) {
  if (seconds < 60) return `${Math.floor(seconds)} s`;
  if (seconds < 2 * 3600) return `${Math.floor(seconds / 60)} min`;
  return seconds < 2 * 86400 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86400)} days`;
}

const whole = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });
const clock = /** @type {const} */ ({ hour: "numeric", minute: "2-digit", timeZoneName: "short" });
const today = new Intl.DateTimeFormat(undefined, { ...clock, second: "2-digit" });
const thisYear = new Intl.DateTimeFormat(undefined, { ...clock, month: "short", day: "numeric" });
const otherYear = new Intl.DateTimeFormat(undefined, { ...clock, year: "numeric", month: "short", day: "numeric" });

/** Writes every time in the reader's own zone, which it names. A page thus stays the same while time passes. */
export function tellTimes() {
  const now = new Date();
  for (const time of document.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    const ahead = (at.getTime() - now.getTime()) / 1000;
    const dated = at.getFullYear() === now.getFullYear() ? thisYear : otherYear;
    let text = (at.toDateString() === now.toDateString() ? today : dated).format(at);
    if (time.dataset.as === "ago") text = ahead > -60 ? "just now" : `${span(-ahead)} ago`;
    if (time.dataset.as === "left") text = ahead > 0 ? `in ${span(ahead)}` : "now";
    if (time.textContent !== text) [time.textContent, time.title] = [text, whole.format(at)];
  }
}
