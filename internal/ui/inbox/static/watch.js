// Follows the store, and says so when it cannot.
import { byId } from "./dom.js";
import { loadQueue, refresh } from "./pages.js";
import { SignedOut } from "./send.js";
import { request, signedIn } from "./session.js";

// In milliseconds.
const [shortPause, longPause, hiddenPause] = [150, 5000, 5000];
const patience = 30000; // twice as long as the server lets a request wait for news
const briefFailures = 2; // another gateway takes over within so many tries

let watching = new AbortController();

/** @param {boolean} offline */
function showOffline(offline) {
  byId("offline").hidden = !offline;
  if (offline) document.title = "Not connected · writehold";
}

export function stopWatching() {
  watching.abort();
  showOffline(false);
}

/**
 * Waits for news, draws it, and returns its mark.
 * @param {string} seen
 * @param {AbortSignal} stop
 */
async function awaitNews(seen, stop) {
  const signal = AbortSignal.any([stop, AbortSignal.timeout(patience)]);
  const response = await request(`/api/changes?seen=${seen}`, { signal, headers: { "Inbox-Refresh": "1" } });
  const news = String(await response.json());
  if (!document.hidden) await refresh();
  return news;
}

/**
 * Keeps the page current until stopWatching is called.
 * @param {(error: unknown) => void} failed is told of an ended session, and of a failure that repeats
 */
export async function watch(failed) {
  watching.abort();
  watching = new AbortController();
  const { signal } = watching;
  document.addEventListener("visibilitychange", () => watch(failed), { signal });
  for (let seen = "", failures = 0; signedIn() && !signal.aborted; ) {
    try {
      // A hidden tab holds no connection, since a browser allows a site only six. And it opens no call, which
      // would go on the record. It only asks for the queue, whose count is in its title.
      if (document.hidden) await loadQueue(undefined, true);
      else seen = await awaitNews(seen, signal);
      failures = 0;
    } catch (error) {
      [seen, failures] = ["", failures + 1];
      if (!signal.aborted && (error instanceof SignedOut || failures > briefFailures)) failed(error);
    }
    if (signal.aborted) return;
    if (failures === 0 || failures > briefFailures) showOffline(failures > 0);
    const pause = document.hidden && !failures ? hiddenPause : Math.min(shortPause * 2 ** failures, longPause);
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}
