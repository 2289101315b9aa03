// Shows the page that the address names, and keeps it and the queue current.
import { reviewAfter, showTicks } from "./choice.js";
import { all, byId, paint, visible } from "./dom.js";
import { away, onReturn } from "./presence.js";
import { request, signedIn } from "./session.js";

/** A Region is a part of the screen that the server draws. */
class Region {
  html = "";
  url = "";
  version = "";
  turn = 0;

  /** @param {string} id */
  constructor(id) {
    this.element = byId(id);
  }

  /**
   * Reports whether it drew anything. Of overlapping loads, the last wins.
   * @param {string} url
   * @param {{keep: boolean, byItself?: boolean, presence?: string}} how
   */
  async load(url, { keep, byItself, presence }) {
    const turn = ++this.turn;
    /** @type {Record<string, string>} */
    const headers = byItself ? { "Inbox-Refresh": "1", "If-None-Match": url === this.url ? this.version : "" } : {};
    if (presence) headers["Inbox-Presence"] = presence;
    const response = await request(`/ui${url}`, { headers });
    if (response.status === 304) return false;
    const html = await response.text();
    if (!response.headers.get("Content-Type")?.startsWith("text/html")) throw new Error(html);
    if (turn !== this.turn) return false;
    const same = byItself && html === this.html && url === this.url;
    [this.html, this.url, this.version] = [html, url, response.headers.get("ETag") ?? ""];
    if (!same) paint(this.element, html, keep);
    return !same;
  }

  clear() {
    this.turn++;
    this.html = this.url = this.element.innerHTML = "";
  }
}

const queue = new Region("queue");
const page = new Region("page");
let queuePage = 1;
let navigating = 0;

const here = () => location.pathname + location.search;
export const items = () => /** @type {HTMLAnchorElement[]} */ (all("li a", queue.element));
export const currentItem = () => items().find((a) => `${location.pathname}/`.startsWith(`${a.pathname}/`));

// A click or key that was meant for the page before must not sign this one.
const armingDelay = 500;
let armed = false;
let armingTimer = 0;

const signingButtons = () => all("form[method] button:not([type])", page.element);

/** What the page's buttons would sign. */
const offer = () => [...all("[type=hidden]", page.element).map((e) => e.outerHTML), ...signingButtons().map((e) => e.textContent)].join();

function markArmed(now = armed) {
  armed = now;
  for (const button of signingButtons()) button.ariaDisabled = armed ? null : "true";
}

/** @param {boolean} [again] whether to arm the buttons again after a moment */
export function disarm(again = true) {
  clearTimeout(armingTimer);
  markArmed(false);
  if (again) armingTimer = setTimeout(() => markArmed(true), armingDelay);
}

/** The pages that list calls. */
const lists = ["/history", "/activity"];

/** One of those as it was filtered, if it was the last on show. */
let fromList = { url: "", name: "" };

/** The way back from a call leads to the list that it was opened from. */
function markWayBack() {
  const link = page.element.querySelector("a.back:not(.always)");
  if (!link || !fromList.url || !location.pathname.startsWith("/calls/")) return;
  link.setAttribute("href", fromList.url);
  link.textContent = `‹ ${fromList.name}`;
}

function markPlace() {
  const tabs = /** @type {HTMLAnchorElement[]} */ (all(".top nav a"));
  const tab = tabs.find((a) => a.pathname === location.pathname);
  byId("app").dataset.view = tab === tabs[0] ? "inbox" : tab ? "list" : "item";
  for (const a of tabs) a.ariaCurrent = a === (tab ?? tabs[0]) ? "page" : null;
  if (tab) fromList = { url: lists.includes(tab.pathname) ? here() : "", name: tab.text };
  markWayBack();
  const current = currentItem();
  for (const a of items()) a.ariaCurrent = a === current ? "true" : null;
  showTicks();
  const total = Number(document.getElementById("choice")?.dataset.count ?? 0);
  [byId("total").textContent, byId("total").hidden] = [total.toLocaleString(), total === 0];
  document.title = total ? `(${total}) writehold` : "writehold";
}

let decided = "";

const besideQueue = () => visible(page.element) && visible(queue.element);

/**
 * Goes on from what has just been decided to whatever came after it in the queue. On a phone it does not, since the
 * next call may look the same and its Approve would be under the thumb. A call that is not left stays on show, with
 * what becomes of it, until something else needs the person.
 * @param {string} path
 * @param {string[]} order the queue as it was
 */
export async function moveOn(path, order) {
  const waiting = besideQueue() ? items().filter((a) => "yours" in a.dataset && a.pathname !== path) : [];
  const next = waiting.find((a) => order.indexOf(a.pathname) > order.indexOf(path)) ?? waiting[0];
  if (next || !path.startsWith("/calls/")) return await go(next?.pathname ?? "/");
  await go(path);
  decided = path;
}

/**
 * Draws the review of several calls again, now that some ticks have changed. Nothing can be signed meanwhile.
 * @param {HTMLInputElement[]} changed
 */
export async function reviewAgain(changed) {
  const url = reviewAfter(changed);
  if (url) await go(url, { replace: true, keep: true });
}

/** Where the queue is beside the page, the inbox opens on the first thing to decide, if somebody is there. */
async function openFirst() {
  const first = items().find((a) => "yours" in a.dataset && a.pathname !== decided);
  const idle = !navigating && (location.pathname === "/" || (location.pathname === decided && !page.element.querySelector("[data-rejecting]")));
  if (idle && first && !away() && besideQueue()) await go(first.pathname, { replace: location.pathname === "/" });
}

/**
 * @param {string} url
 * @param {{replace?: boolean, keep?: boolean}} [how]
 */
export async function go(url, { replace = false, keep = false } = {}) {
  history[replace || url === here() ? "replaceState" : "pushState"](null, "", url);
  disarm(false);
  decided = "";
  navigating++;
  try {
    if (!(await page.load(here(), { keep }))) return;
  } catch (error) {
    if (page.url === here()) disarm();
    throw error;
  } finally {
    navigating--;
  }
  markPlace();
  disarm();
  if (!keep) {
    page.element.scrollTop = 0;
    // A search that is being typed keeps the focus, or its next letters would be taken for shortcuts.
    if (document.activeElement?.id !== "queue-search") page.element.focus({ preventScroll: true });
    currentItem()?.scrollIntoView({ block: "nearest" });
    if (location.hash) document.getElementById(location.hash.slice(1))?.scrollIntoView();
  }
  searchOn().catch(() => {}); // its link stays, to be followed by hand
  await openFirst();
}

/** @type {Promise<boolean> | undefined} */
let latestQueueLoad;

/** @param {number} [number] */
export async function loadQueue(number = queuePage, byItself = false) {
  const words = /** @type {HTMLInputElement | null} */ (document.getElementById("queue-search"))?.value ?? "";
  latestQueueLoad = queue.load(`/queue?page=${(queuePage = number)}&q=${encodeURIComponent(words)}`, { keep: true, byItself });
  // An overtaken load draws nothing, and callers choose what to open from what is drawn.
  for (let awaited; awaited !== latestQueueLoad; ) await (awaited = latestQueueLoad);
  markPlace();
}

/**
 * Draws again whatever has changed.
 * @param {boolean} [back] the person has just come back, so what a call would change may have changed
 */
export async function refresh(back = false) {
  await loadQueue(queuePage, true);
  // A draft would only move its own deadline, and a search would lose its place.
  const still = page.element.querySelector(".bounds, [data-extended], [data-still]") || (lists.includes(location.pathname) && location.search);
  const before = offer();
  const keep = page.url === here(); // not after a link that failed, or one call's reason would turn up under another
  const presence = back ? "back" : away() ? "away" : "";
  // A call's own page can be drawn without opening the call. These cannot.
  const unwatched = presence === "away" && /^\/together|^\/calls\/[^/]+\//.test(location.pathname);
  if (!navigating && !still && !unwatched && (await page.load(here(), { keep, byItself: true, presence }))) {
    markWayBack();
    if (offer() === before) markArmed();
    else disarm();
  }
  await openFirst();
}

onReturn(() => signedIn() && refresh(true).catch(() => {})); // the next refresh reports it

/** Adds the next page of history to this one. */
/** @param {number} [stretches] how many requests it may make, this one included */
export async function showOlder(stretches = stretchesPerAsk) {
  const link = byId("older");
  if (link.ariaBusy) return;
  link.ariaBusy = "true";
  const next = document.createElement("template");
  try {
    next.innerHTML = await (await request(`/ui${link.getAttribute("href")}`)).text();
  } finally {
    link.ariaBusy = null;
  }
  const [list] = all(".events", page.element);
  if (!link.isConnected) return;
  list.dataset.extended = "";
  list.append(...all(".events li", next.content));
  const rest = all("#rest", next.content)[0];
  paint(byId("rest"), list.children.length || rest.firstElementChild ? rest.innerHTML : "Nothing matches.", true);
  await searchOn(stretches - 1);
}

const enoughRows = 50;
const stretchesPerAsk = 10;

/** The server reads a bounded stretch of the log for each request, and only a person asks for many. */
async function searchOn(stretches = stretchesPerAsk - 1) {
  const link = page.element.querySelector("[data-searching]");
  if (link && all(".events li").length < enoughRows && stretches > 0) await showOlder(stretches);
  else if (link) [link.textContent, link.className] = ["Search older", "button"];
}

export function clear() {
  queue.clear();
  page.clear();
  document.title = "writehold";
}
