// The line that says what came of an action.
import { byId } from "./dom.js";

let timer = 0;

/**
 * @param {string} text
 * @param {boolean} [failed]
 */
export function toast(text, failed = false) {
  notice(text, failed ? "failed" : "");
  const timeToRead = 50 * text.length;
  timer = setTimeout(() => notice(""), Math.max(timeToRead, failed ? 10000 : 4000));
}

/**
 * Is toast for what must not be missed: it stays until it is clicked or replaced, or the person goes to another page.
 * @param {string} text
 */
export function notice(text, style = "failed stays") {
  clearTimeout(timer);
  [byId("toast").textContent, byId("toast").className] = [text, text && style];
}

/** Bad news of one call must not stand over the page of another. */
function dismiss() {
  if (byId("toast").classList.contains("failed")) notice("");
}

addEventListener("popstate", dismiss);
document.addEventListener("click", ({ target }) => {
  if (target instanceof Element && target.closest("#toast, a[href]")) dismiss();
});
