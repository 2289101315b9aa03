// Signing in and out, and requests as the person who has.
import { byId } from "./dom.js";
import { answer } from "./passkey.js";
import { SignedOut, Unreachable, post, send } from "./send.js";

const withPasskey = document.body.dataset.mode === "passkey";
export const withIssuer = document.body.dataset.mode === "sso";
export const withCode = !withPasskey && !withIssuer;

/** The names under which the browser stores things. */
const slots = {
  token: "writehold session",
  browser: "writehold browser", // what the tokens of all its tabs begin with
  away: "writehold sign-in", // what a tab needs when it is back from the issuer
  proof: "writehold proof", // the issuer's answer, on its way to the page of logins
  last: "writehold last", // "in" if a new tab may go to the issuer by itself, "out" after a sign-out
};

// A passkey's token cannot sign, so it may be stored. The others can, and
// storage is a file that an agent could read, so those stay in memory.
const storage = withPasskey ? localStorage : sessionStorage;
let token = storage.getItem(slots.token);

export const signedIn = () => token !== null;

/** @param {BodyInit} proof */
async function begin(proof) {
  const response = await post("/api/sign-in", proof, { "Inbox-Browser": localStorage.getItem(slots.browser) ?? "" });
  token = String(await response.json());
  if (!withCode) localStorage.setItem(slots.browser, token.split(".")[0]);
  return token;
}

/**
 * Signs in with a passkey, or with the terminal's code.
 * @param {string} code
 * @param {boolean} [exposed] The code came in a link, as the demo's does, so its session is no secret either.
 */
export async function signIn(code, exposed) {
  const challenge = withPasskey && (await (await post("/api/challenge")).json());
  const fresh = await begin(challenge ? await answer(challenge) : new URLSearchParams({ code }));
  if (withPasskey || exposed) storage.setItem(slots.token, fresh);
}

/**
 * Goes to the issuer, which sends the tab back to /callback.
 * @param {{askWho?: boolean, byItself?: boolean}} how
 */
export async function leaveForIssuer({ askWho, byItself }) {
  const last = localStorage.getItem(slots.last);
  const ask = askWho || last === "out" ? "yes" : "";
  const { url, ticket } = await (await post("/api/challenge", new URLSearchParams({ ask }))).json();
  sessionStorage.setItem(slots.away, JSON.stringify({ ticket, page: location.pathname + location.search }));
  // A page that leaves by itself gives up its place in the history, or Back would land on it and leave again.
  if (byItself) location.replace(url);
  else location.assign(url);
}

/**
 * Takes up a sign-in at the issuer as a page loads.
 * @returns {Promise<"in" | "out" | "leaving">}
 */
export async function resume() {
  const away = sessionStorage.getItem(slots.away);
  sessionStorage.removeItem(slots.away);
  if (location.pathname !== "/callback") {
    // A tab that was away and has no answer came by Back, and must not be sent there again.
    if (away || localStorage.getItem(slots.last) !== "in") return "out";
    await leaveForIssuer({ byItself: true });
    return "leaving";
  }
  const { ticket = "", page = "/" } = JSON.parse(away ?? "{}");
  const proof = new URLSearchParams({ ticket, answer: location.search.slice(1) });
  // That page has a sign-in of its own, which needs no role, but the issuer knows only one way back.
  if (page.startsWith("/logins")) {
    sessionStorage.setItem(slots.proof, String(proof));
    location.replace(page);
    return "leaving";
  }
  history.replaceState(null, "", page);
  await begin(proof);
  localStorage.setItem(slots.last, "in");
  return "in";
}

/** Returns, once, the answer that resume has put by. */
export function takeProof() {
  const proof = sessionStorage.getItem(slots.proof);
  sessionStorage.removeItem(slots.proof);
  return proof === null ? null : new URLSearchParams(proof);
}

/** Drops this tab's token. Another tab may have stored a newer one, which stays. */
export function forget() {
  if (storage.getItem(slots.token) === token) storage.removeItem(slots.token);
  token = null;
}

const tabs = new BroadcastChannel("writehold sign-out");

/** Tells the gateway, which ends every session of this browser. The token is dropped even if that fails. */
async function end() {
  const headers = { Authorization: `Bearer ${token}` };
  forget();
  await post("/api/sign-out", undefined, headers);
}

/** Signs every tab out, or locks the key. */
export async function signOut() {
  tabs.postMessage("");
  storage.removeItem(slots.token);
  if (withIssuer) localStorage.setItem(slots.last, "out");
  await end();
}

/** @param {(ending: Promise<void>) => void} listener is called when another tab signs out */
export function onSignOut(listener) {
  tabs.onmessage = () => signedIn() && listener(end());
}

/**
 * Makes a request as the person.
 * @param {string} path
 * @param {RequestInit & {headers?: Record<string, string>}} [options]
 */
export async function request(path, options = {}) {
  const used = token;
  const response = await send(path, { ...options, headers: { ...options.headers, Authorization: `Bearer ${used}` } });
  if (response.status === 401) {
    if (token !== null && token !== used) throw new Error("That was asked in an earlier session. Try again.");
    throw new SignedOut();
  }
  const approver = response.headers.get("Inbox-Approver");
  if (approver && token === used) byId("approver").textContent = decodeURIComponent(approver);
  if (approver) byId("logins").hidden = !response.headers.has("Inbox-Logins");
  return response;
}

/** An action that ended without an outcome. Its cause is SignedOut or Unreachable. */
export class Interrupted extends Error {
  /**
   * @param {Error} cause
   * @param {boolean} maybeTaken
   */
  constructor(cause, maybeTaken) {
    super(cause.message, { cause });
    this.maybeTaken = maybeTaken;
  }
}

/**
 * Performs an action, having the passkey sign whatever it prompts for.
 * @param {string} path
 * @param {URLSearchParams} body
 * @returns {Promise<{done: string, error: string, stay?: boolean, next?: string}>}
 */
export async function perform(path, body) {
  const abandon = new AbortController();
  let [posted, signatures] = [false, 0];
  try {
    // A post that fails may have arrived all the same. If this fails first, the person can be told that none did.
    await request("/api/session");
    posted = true;
    const response = await request(path, { method: "POST", body, signal: abandon.signal });
    if (!response.ok || !response.body) throw new Error(await response.text());
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let text = ""; ; ) {
      const { value } = await reader.read().catch(() => ({ value: undefined }));
      if (value === undefined) throw new Unreachable();
      text += value;
      if (!text.endsWith("\n")) continue;
      // A further line comes before the answer only if the prompt has timed out.
      const latest = JSON.parse(text.slice(text.lastIndexOf("\n", text.length - 2) + 1));
      if (!latest.ticket) return latest;
      text = "";
      const taken = await request("/api/assertion", { method: "POST", body: await answer(latest) });
      if (!taken.ok) throw new Error(await taken.text());
      signatures++;
    }
  } catch (error) {
    if (error instanceof SignedOut) throw new Interrupted(error, signatures > 0);
    throw error instanceof Unreachable ? new Interrupted(error, posted) : error;
  } finally {
    abandon.abort();
  }
}
