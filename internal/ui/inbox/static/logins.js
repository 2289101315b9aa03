// The page on which a person connects their own accounts at servers.
import { byId, fields, message } from "./dom.js";
import { answer } from "./passkey.js";
import { post } from "./send.js";
import { leaveForIssuer, takeProof, withIssuer } from "./session.js";

/** Where this tab keeps its attempt while it is at a server's issuer. No other browser can finish that login. */
const slot = "writehold login";

/** It can connect accounts, and storage is a file that an agent could read, so it stays in memory. */
let pass = "";
let link = "";

/**
 * Takes a step, and shows what the gateway makes of it.
 * @param {string} name
 * @param {BodyInit} body
 */
async function step(name, body) {
  const wanted = name === "finish" ? "" : location.search;
  const response = await post(`/logins/${name}${wanted}`, body, { Authorization: `Bearer ${pass}` });
  /** @type {{pass: string, page: string, url?: string, ticket?: string}} */
  const reply = await response.json();
  if (reply.url && reply.ticket) {
    sessionStorage.setItem(slot, reply.ticket);
    return location.assign(reply.url);
  }
  [pass, link] = [reply.pass, ""];
  byId("list").innerHTML = reply.page;
  show();
}

function show() {
  byId("list").hidden = pass === "";
  byId("with-link").hidden = link === "" || pass !== "";
  byId("sign-in").hidden = link !== "" || pass !== "";
}

/** @param {() => Promise<void>} action */
async function attempt(action) {
  if (document.body.ariaBusy) return;
  [document.body.ariaBusy, byId("door-error").textContent] = ["true", ""];
  try {
    await action();
  } catch (error) {
    byId("door-error").textContent = message(error);
    pass = ""; // a signed-in person's failures come in the page, so this one is not
    show();
  } finally {
    document.body.ariaBusy = null;
  }
}

/** @param {HTMLFormElement} form @param {HTMLElement | null} button */
async function submit(form, button) {
  const body = fields(form, button);
  if (form.id === "with-link") {
    body.set("code", link);
    await step("link", body);
  } else if (form.id !== "sign-in") await step(button?.dataset.step ?? "", body);
  else if (withIssuer) await leaveForIssuer({ askWho: button?.id === "other-account" });
  else await step("sign-in", await answer(await (await post("/api/challenge")).json()));
}

document.addEventListener("submit", (event) => {
  event.preventDefault();
  attempt(() => submit(/** @type {HTMLFormElement} */ (event.target), event.submitter));
});

async function start() {
  const [proof, ticket] = [takeProof(), sessionStorage.getItem(slot) ?? ""];
  sessionStorage.removeItem(slot);
  if (location.pathname === "/logins/callback") {
    const body = new URLSearchParams({ ticket, answer: location.search.slice(1) });
    history.replaceState(null, "", "/logins");
    return step("finish", body);
  }
  if (proof) return step("sign-in", proof);
  link = new URLSearchParams(location.hash.slice(1)).get("link") ?? "";
  history.replaceState(null, "", location.pathname + location.search);
  if (link) pass = "";
  show();
}

addEventListener("hashchange", () => attempt(start));
attempt(start);
