// Finding calls, and taking evidence of them away: History's filters, the queue's search, downloads and printing.
import { all, byId, fields, message } from "./dom.js";
import { loadQueue } from "./pages.js";
import { request } from "./session.js";

/**
 * Returns when a day begins in the reader's own zone, which the server does not know.
 * @param {FormDataEntryValue} day
 * @param {number} later in days
 */
function startOf(day, later) {
  const start = new Date(`${day}T00:00`);
  start.setDate(start.getDate() + later);
  return start.toISOString();
}

document.addEventListener("formdata", (event) => {
  const { target, formData: data } = /** @type {FormDataEvent} */ (event);
  if (target !== byId("filters")) return;
  for (const [name, value] of [...data]) if (value === "") data.delete(name);
  const [from, to] = [data.get("from"), data.get("to")];
  if (from) data.set("since", startOf(from, 0));
  if (to) data.set("until", startOf(to, 1));
});

/** @param {EventTarget | null} target */
const isDate = (target) => target instanceof HTMLInputElement && target.type === "date";

// Drawing the page again would take the cursor out of a date that is being typed, so that waits until it is left.
let typingDate = false;
let dateChanged = false;
let searchTimer = 0;

function applyFilters() {
  typingDate = dateChanged = false;
  /** @type {HTMLFormElement | null} */ (document.getElementById("filters"))?.requestSubmit();
}

document.addEventListener("keydown", ({ target }) => (typingDate = isDate(target)));
document.addEventListener("pointerdown", () => (typingDate = false));
document.addEventListener("focusout", ({ target }) => isDate(target) && dateChanged && applyFilters());
document.addEventListener("submit", () => (dateChanged = false));

document.addEventListener(
  "input",
  (event) => {
    const input = /** @type {HTMLElement} */ (event.target);
    if (input.id === "queue-search") {
      clearTimeout(searchTimer);
      searchTimer = setTimeout(() => loadQueue(1).catch(() => {}), 200); // the next refresh reports it
    } else if (input.matches("#filters select, #filters [type=date]")) {
      event.stopPropagation();
      if (typingDate) dateChanged = true;
      else applyFilters();
    }
  },
  true,
);

/**
 * Returns a file without its ending, which is a zero byte and then what went wrong, if anything did.
 * @param {Blob} answer
 */
async function whole(answer) {
  const tail = new Uint8Array(await answer.slice(-4096).arrayBuffer());
  const end = tail.lastIndexOf(0);
  if (end < 0) throw new Error("The download was cut off.");
  if (end < tail.length - 1) throw new Error(new TextDecoder().decode(tail.slice(end + 1)));
  return answer.slice(0, -1);
}

/**
 * A link could not carry the session's token, so the file is fetched here and then handed to the browser.
 * @param {HTMLElement} button
 */
async function download(button) {
  const filters = /** @type {HTMLFormElement | null} */ (document.getElementById("filters"));
  const body = filters ? fields(filters) : new URLSearchParams({ id: button.parentElement?.dataset.id ?? "" });
  body.set("file", button.dataset.download ?? "");
  const response = await request("/api/download", { method: "POST", body });
  if (!response.ok) throw new Error(await response.text());
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await whole(await response.blob()));
  link.download = response.headers.get("Content-Disposition")?.split("filename=")[1] ?? "";
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  return link.download;
}

/** @param {string} text */
function tell(text, failed = false) {
  // The page may have been drawn again meanwhile.
  for (const status of all("#download-status")) {
    status.textContent = text;
    status.className = failed ? "error" : "quiet";
  }
}

document.addEventListener("click", ({ target }) => {
  const button = /** @type {Element} */ (target).closest("button");
  if (button?.id === "print") print();
  if (!button?.dataset.download) return;
  button.disabled = true;
  tell("Reading the record…");
  download(button)
    .then((name) => tell(`Your browser has ${name}.`))
    .catch((error) => tell(`Nothing was saved. ${message(error)}`, true))
    .finally(() => (button.disabled = false));
});

// Paper cannot be unfolded.
addEventListener("beforeprint", () => {
  const closed = all("#page details:not([open])");
  for (const details of closed) details.toggleAttribute("open", true);
  addEventListener("afterprint", () => closed.forEach((details) => details.removeAttribute("open")), { once: true });
});
