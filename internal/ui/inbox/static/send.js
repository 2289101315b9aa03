// Requests, and the two ways in which they come to nothing.

/** The session has ended. */
export class SignedOut extends Error {
  message = "Your session has ended.";
}

/** No answer came, or one came from a proxy in the inbox's place. */
export class Unreachable extends Error {
  message = "The inbox cannot be reached.";
}

/**
 * Is fetch, but returns only what the inbox itself said, so that a proxy's page is never shown as the inbox's.
 * @param {string} path
 * @param {RequestInit} options
 */
export async function send(path, options) {
  // With its cache, a browser has two tabs that wait for news at one address take turns.
  const response = await fetch(path, { ...options, cache: "no-store" }).catch((cause) => {
    throw new Unreachable("", { cause });
  });
  if (response.headers.has("Inbox-Reply")) return response;
  response.body?.cancel();
  throw new Unreachable();
}

/**
 * Posts, and throws what the inbox says if it refuses.
 * @param {string} path
 * @param {BodyInit} [body]
 * @param {Record<string, string>} [headers]
 */
export async function post(path, body, headers) {
  const response = await send(path, { method: "POST", body, headers });
  if (!response.ok) throw new Error(await response.text());
  return response;
}
