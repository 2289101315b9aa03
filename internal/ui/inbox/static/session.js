// Signing in, and requests as the person who has.
import { byId } from "./dom.js";
import { answer } from "./passkey.js";

const withPasskey = document.body.dataset.mode === "passkey";
export const withIssuer = document.body.dataset.mode === "sso";
const slot = "writehold session";

// A passkey's token cannot sign, so it may be stored. The others can, and
// storage is a file that an agent could read, so those stay in memory.
let token = (withPasskey ? localStorage : sessionStorage).getItem(slot);

export const signedIn = () => token !== null;

export class SignedOut extends Error {}

/**
 * @param {string} path
 * @param {BodyInit} [body]
 */
async function post(path, body) {
  const response = await fetch(path, { method: "POST", body }).catch(() => {
    throw new Error(withPasskey || withIssuer ? "No gateway is serving the inbox now." : "The key is locked. Run writehold inbox --web again.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/**
 * Signs in with a passkey, or with the terminal's code.
 * @param {string} code
 * @param {boolean} [exposed] The code came in a link, as the demo's does, so its session is no secret either.
 */
export async function signIn(code, exposed) {
  const proof = withPasskey ? await answer(await (await post("/api/challenge")).json()) : new URLSearchParams({ code });
  token = String(await (await post("/api/sign-in", proof)).json());
  if (withPasskey || exposed) (withPasskey ? localStorage : sessionStorage).setItem(slot, token);
}

// What a tab keeps while it is at the issuer, and a note that this browser has been let in before.
const [away, returning] = ["writehold sign-in", "writehold returning"];

/** Goes to the issuer, which sends the tab back to /callback. */
export async function leaveForIssuer() {
  localStorage.removeItem(returning); // so that a failure cannot loop
  const { url, ticket } = await (await post("/api/challenge")).json();
  sessionStorage.setItem(away, JSON.stringify({ ticket, page: location.pathname + location.search }));
  location.assign(url);
}

/** Takes up a sign-in as a page loads, and reports whether the person is in. */
export async function resume() {
  if (location.pathname !== "/callback") {
    if (localStorage.getItem(returning)) await leaveForIssuer();
    return false;
  }
  const { ticket = "", page = "/" } = JSON.parse(sessionStorage.getItem(away) ?? "{}");
  const proof = new URLSearchParams({ ticket, answer: location.search.slice(1) });
  sessionStorage.removeItem(away);
  history.replaceState(null, "", page);
  token = String(await (await post("/api/sign-in", proof)).json());
  localStorage.setItem(returning, "yes");
  return true;
}

function forget() {
  token = null;
  localStorage.removeItem(slot);
  sessionStorage.removeItem(slot);
}

export async function signOut() {
  if (!withPasskey) await request(withIssuer ? "/api/sign-out" : "/api/lock", { method: "POST" }).catch(() => {});
  localStorage.removeItem(returning);
  forget();
}

/**
 * @param {string} path
 * @param {RequestInit & {headers?: Record<string, string>}} [options]
 */
export async function request(path, options = {}) {
  const response = await fetch(path, { ...options, headers: { ...options.headers, Authorization: `Bearer ${token}` } });
  if (response.status === 401) {
    forget();
    throw new SignedOut();
  }
  const approver = response.headers.get("Inbox-Approver");
  if (approver) byId("approver").textContent = decodeURIComponent(approver);
  return response;
}

/**
 * Performs an action, having the passkey sign whatever it prompts for.
 * @param {string} path
 * @param {URLSearchParams} body
 * @returns {Promise<{done: string, error: string}>}
 */
export async function perform(path, body) {
  const abandon = new AbortController();
  try {
    const response = await request(path, { method: "POST", body, signal: abandon.signal });
    if (!response.ok || !response.body) throw new Error(await response.text());
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let text = ""; ; ) {
      const { value, done } = await reader.read();
      if (done) throw new Error("The connection was lost. Look at the call to see whether it was signed.");
      if (!(text += value).endsWith("\n")) continue;
      // A further line comes before the answer only if the prompt has timed out.
      const latest = JSON.parse(text.slice(text.lastIndexOf("\n", text.length - 2) + 1));
      if (!latest.ticket) return latest;
      text = "";
      await post("/api/assertion", await answer(latest));
    }
  } finally {
    abandon.abort();
  }
}
