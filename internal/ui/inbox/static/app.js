// The inbox's links, forms and keys.
import { all, byId, fields, isField, tellTimes, visible } from "./dom.js";
import { followLink, knock, report, signOut, start } from "./door.js";
import { currentItem, disarm, go, items, loadQueue, moveOn, refresh, reviewAgain, showOlder } from "./pages.js";
import { tickAll } from "./choice.js";
import { perform, signedIn } from "./session.js";
import { toast } from "./toast.js";

/**
 * Sends a form that signs, and then moves on to whatever came after it in the queue.
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
async function act(form, button) {
  if (!button || button.ariaDisabled || byId("page").ariaBusy) return;
  const from = location.href;
  const order = items().map((a) => a.pathname);
  const decided = currentItem()?.pathname ?? "";
  byId("page").ariaBusy = "true";
  try {
    const { done, error, stay, next } = await perform(button.getAttribute("formaction") ?? form.getAttribute("action") ?? "", fields(form, button));
    toast(`${done} ${error}`.trim(), error !== "");
    // A page that no refresh touches would go on offering what has just been refused.
    if (error && location.href === from && all("[data-still]").length) await go(location.pathname + location.search, { keep: true });
    if (error || stay) return await refresh();
    await loadQueue();
    if (next && location.href === from) return await go(next);
    if (form.dataset.then !== "next" || location.href !== from) return await refresh();
    await moveOn(decided, order);
  } finally {
    byId("page").ariaBusy = null;
  }
}

/** @param {HTMLFormElement} form */
const target = (form) => `${form.getAttribute("action")}?${fields(form)}`;

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (form === byId("sign-in")) knock(fields(form).get("code") ?? "").then(() => form.reset());
  else if (form.hasAttribute("method")) act(form, event.submitter).catch((error) => report(error, event.submitter));
  else go(target(form), { keep: "follows" in form.dataset }).catch(report);
});

let typingTimer = 0;

// A search or a grant's bounds redraw the page as they are typed.
document.addEventListener("input", ({ target: input }) => {
  const form = isField(input) && input.form;
  if (!form || !("follows" in form.dataset)) return;
  disarm(false);
  clearTimeout(typingTimer);
  const from = location.pathname;
  typingTimer = setTimeout(() => {
    const [current] = /** @type {HTMLFormElement[]} */ (all("[data-follows]"));
    if (location.pathname === from) go(target(current), { replace: true, keep: true }).catch(report);
  }, 200);
});

// While a review is open, what its buttons sign follows the ticks at once.
document.addEventListener("change", ({ target: box }) => {
  if (box instanceof HTMLInputElement && box.matches("#choice [name=id], [data-includes]")) reviewAgain([box]).catch(report);
});

/** @param {boolean} on */
function rejecting(on) {
  all(".bar")[0]?.toggleAttribute("data-rejecting", on);
  byId(on ? "reason" : "page").focus({ preventScroll: true });
}

document.addEventListener("click", (event) => {
  const hit = /** @type {HTMLElement | null} */ (/** @type {Element} */ (event.target).closest("a[href], button"));
  if (hit instanceof HTMLAnchorElement) {
    if (event.metaKey || event.ctrlKey || event.shiftKey || "wholePage" in hit.dataset) return;
    event.preventDefault();
    (hit.id === "older" ? showOlder() : go(hit.pathname + hit.search + hit.hash)).catch(report);
  } else if (hit?.id === "sign-out") signOut();
  else if (hit?.id === "other-account") knock("", { askWho: true });
  else if (hit?.id === "tick-all") reviewAgain(tickAll()).catch(report);
  else if (hit?.id === "show-keys") /** @type {HTMLDialogElement} */ (byId("keys")).showModal();
  else if (hit?.dataset.queuePage) loadQueue(Number(hit.dataset.queuePage)).catch(report);
  else if (hit?.matches("[data-rejects], [data-leaves]")) rejecting(hit.matches("[data-rejects]"));
});

const useKeys = /** @type {HTMLInputElement} */ (byId("use-keys"));
useKeys.checked = localStorage.getItem("writehold keys") !== "off";
useKeys.addEventListener("change", () => localStorage.setItem("writehold keys", useKeys.checked ? "on" : "off"));

document.addEventListener("keydown", (event) => {
  const { key, target: focused } = event;
  if (event.metaKey || event.ctrlKey || event.altKey || event.isComposing || byId("app").hidden || byId("keys").hasAttribute("open")) return;
  if (key === "Escape") return rejecting(false);
  if (focused instanceof HTMLInputElement && focused.closest(".bar") && key === "Enter") {
    // Left alone, a browser would press the form's first button, which may approve.
    event.preventDefault();
    if (focused.dataset.submits) byId(focused.dataset.submits).click();
  }
  if (!useKeys.checked || (isField(focused) && !["checkbox", "radio"].includes(focused.type))) return;

  const current = currentItem();
  const control = all("[data-key]").find((element) => element.dataset.key === key && visible(element));
  if (key === "j" || key === "k") items()[current ? items().indexOf(current) + (key === "j" ? 1 : -1) : 0]?.click();
  else if (key === "x") current?.parentElement?.querySelector("input")?.click();
  else if (key === "a" || key === "/") control?.focus({ preventScroll: key === "a" }); // no single key signs
  else control?.click();
  if (control) event.preventDefault();
});

addEventListener("popstate", () => {
  if (!followLink() && signedIn()) go(location.pathname + location.search).catch(report);
});
setInterval(tellTimes, 1000);
start();
