// The page that makes a passkey for `writehold passkey add`.
import { byId, fields, message } from "./dom.js";
import { create } from "./passkey.js";
import { Unreachable, post } from "./send.js";

const form = /** @type {HTMLFormElement} */ (byId("enrol"));
const toTerminal = document.body.dataset.mode === "enrol"; // or else the person pastes it there

/** @param {string} made */
async function hand(made) {
  const body = fields(form);
  body.set("made", made);
  await post("/api/enrol", body);
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  try {
    if (toTerminal) await hand("");
    const { made, fingerprint } = await create(`${new URLSearchParams(location.search).get("name") ?? "approver"} (writehold)`);
    if (toTerminal) await hand(made);
    else byId("text").textContent = made;
    byId("fingerprint").textContent = fingerprint;
    [form.hidden, byId("made").hidden] = [true, false];
    byId("made").focus();
  } catch (error) {
    const ended = "The command that served this page has ended. Run writehold passkey add again.";
    byId("door-error").textContent = error instanceof Unreachable ? ended : message(error);
  }
});
