// The way in and out: the sign-in page, and what is said when a session or the connection ends.
import { all, byId, message } from "./dom.js";
import { dropDraft, keepDraft, restoreDraft } from "./draft.js";
import { clear, go, loadQueue } from "./pages.js";
import { SignedOut, Unreachable } from "./send.js";
import * as session from "./session.js";
import { notice, toast } from "./toast.js";
import { stopWatching, watch } from "./watch.js";

/**
 * Whether an error means that the key is locked. The command that held it ends with it, and its port closes.
 * @param {unknown} error
 */
const meansLocked = (error) =>
  session.withCode &&
  (error instanceof SignedOut || (error instanceof Unreachable && error.cause instanceof TypeError));

/**
 * Tells the person why something failed.
 * @param {unknown} error
 * @param {HTMLElement | null} [button] the one that they pressed
 */
export function report(error, button) {
  const cause = error instanceof session.Interrupted ? error.cause : error;
  const warning = error instanceof session.Interrupted ? fateOfClick(error, button) : "";
  if (cause instanceof SignedOut || meansLocked(cause)) sessionEnded(warning);
  else if (warning) notice(warning);
  // After a click that was taken, what came of it matters more than that the page could not be drawn again.
  else if (!(button && cause instanceof Unreachable)) toast(message(error), true);
}

/**
 * @param {session.Interrupted} error
 * @param {HTMLElement | null} [button]
 */
function fateOfClick({ cause, maybeTaken }, button) {
  const click = `Your click on “${button?.firstChild?.textContent?.trim() || button?.ariaLabel}”`;
  if (maybeTaken) return `${click} may or may not have been taken, because no answer came. Check before you repeat it.`;
  if (meansLocked(cause)) return `${click} was not taken.`;
  const reason = cause instanceof SignedOut ? "your session had ended" : "the inbox could not be reached";
  return `${click} was not taken, because ${reason}.`;
}

/** @param {string} warning what became of a click */
function sessionEnded(warning) {
  if (!session.signedIn()) {
    if (warning) byId("door-note").textContent = warning; // the door came while the click was on its way
    return;
  }
  const typed = keepDraft(warning);
  session.forget();
  if (session.withCode) showLocked(`${warning} ${typed && `You had typed: ${typed}`}`);
  else showDoor(`${warning || "Your session has ended."} ${typed && "What you typed is kept until you are back."}`);
}

function showDoor(note = "", error = "") {
  stopWatching();
  clear();
  notice("");
  /** @type {HTMLDialogElement} */ (byId("keys")).close();
  byId("approver").textContent = "";
  [byId("door-note").textContent, byId("door-error").textContent] = [note.trim(), error];
  [byId("door").hidden, byId("app").hidden] = [false, true];
  document.title = "Sign in · writehold";
  all("[autofocus]")[0].focus();
}

/** No code will open this address again, so the page stops asking for one. */
function showLocked(note = "") {
  showDoor(note);
  [byId("sign-in").hidden, byId("locked").hidden] = [true, false];
  document.title = "Locked · writehold";
}

/** @param {unknown} error why a sign-in failed */
function turnAway(error) {
  if (meansLocked(error)) showLocked();
  else showDoor("", message(error));
}

async function enter() {
  try {
    await loadQueue();
    [byId("door").hidden, byId("app").hidden] = [true, false];
    await go(location.pathname + location.search);
    notice(restoreDraft());
  } catch (error) {
    [byId("door").hidden, byId("app").hidden] = [true, false];
    report(error);
  }
  watch(watchFailed);
}

/** @param {unknown} error */
function watchFailed(error) {
  if (error instanceof SignedOut || meansLocked(error)) sessionEnded("");
}

/**
 * Signs in.
 * @param {string} code
 * @param {{exposed?: boolean, askWho?: boolean}} [how]
 */
export async function knock(code, { exposed, askWho } = {}) {
  try {
    if (session.withIssuer) return await session.leaveForIssuer({ askWho });
    await session.signIn(code, exposed);
  } catch (error) {
    return turnAway(error);
  }
  await enter();
}

/** @param {Promise<void>} ending settles when the gateway has been told */
async function leave(ending) {
  dropDraft();
  showDoor();
  byId("sign-in").hidden = session.withCode;
  try {
    await ending;
    if (session.withCode) showLocked();
    else byId("door-note").textContent = "You are signed out, in every tab of this browser.";
  } catch (error) {
    if (meansLocked(error)) showLocked();
    else if (session.withCode) showDoor("The key may not be locked. Press Ctrl-C in its terminal.");
    else showDoor("This browser has dropped its session, but the gateway could not end it.", message(error));
  }
}

export const signOut = () => leave(session.signOut());
session.onSignOut(leave);

/** Signs in with the code in the address, if there is one, as there is in the demo's link. */
export function followLink() {
  const code = session.withCode && new URLSearchParams(location.hash.slice(1)).get("code");
  if (!code) return false;
  history.replaceState(null, "", location.pathname);
  knock(code, { exposed: true });
  return true;
}

/** Shows the inbox or the door, as the page loads. */
export async function start() {
  addEventListener("pagehide", () => session.signedIn() && keepDraft());
  if (followLink()) return;
  try {
    if (session.withIssuer && (await session.resume()) === "leaving") return;
  } catch (error) {
    return turnAway(error);
  }
  if (session.signedIn()) await enter();
  else showDoor();
}
