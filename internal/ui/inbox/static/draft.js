// Keeps what a person has typed into a decision while they sign in again or reload.
import { all, byId, visible } from "./dom.js";

/**
 * @typedef {object} Draft
 * @property {string} person
 * @property {string} page
 * @property {[id: string, text: string][]} typed
 * @property {boolean} rejecting
 * @property {string} warning what became of their last click
 */

// The tab's own storage, since single sign-on leaves the page.
const slot = "writehold draft";

const typedFields = "form[method] :is(input:not([type]), input[type=text], textarea)[id]";

/**
 * Stores what the page holds, and returns the text in it.
 * @param {string} [warning]
 */
export function keepDraft(warning = "") {
  const fields = /** @type {HTMLInputElement[]} */ (all(typedFields, byId("page")));
  /** @type {Draft} */
  const draft = {
    person: byId("approver").textContent ?? "",
    page: location.pathname + location.search,
    typed: fields.filter((f) => f.value !== f.defaultValue && visible(f)).map((f) => [f.id, f.value]),
    rejecting: all("[data-rejecting]").length > 0,
    warning,
  };
  if (draft.typed.length || warning) sessionStorage.setItem(slot, JSON.stringify(draft));
  return draft.typed.map(([, text]) => text).join(" ");
}

export const dropDraft = () => sessionStorage.removeItem(slot);

/** Puts a draft back if the person and the page are the same, and returns what they should be told. */
export function restoreDraft() {
  /** @type {Draft | null} */
  const draft = JSON.parse(sessionStorage.getItem(slot) ?? "null");
  dropDraft();
  if (draft?.person !== byId("approver").textContent || draft.page !== location.pathname + location.search) return "";
  if (draft.rejecting) all(".bar")[0]?.toggleAttribute("data-rejecting", true);
  const told = [draft.warning];
  for (const [id, text] of draft.typed) {
    const field = /** @type {HTMLInputElement | null} */ (document.getElementById(id));
    if (field) field.value = text;
    else told.push(`You had typed “${text}”, but this page no longer asks for it.`);
  }
  return told.join(" ").trim();
}
