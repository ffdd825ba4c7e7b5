// Every request to Ringback. The key is the half of this browser's proof that is not its cookie.

const KEY = "ringback-key";
const FAREWELL = "ringback-signed-out";
const DRAFTS = "ringback-draft:";
const PATIENCE_MS = 40_000;
const RETRY_MS = [500, 2000];

/** A failure whose message is for the owner. One that no handler catches is shown as a toast. */
export class Problem extends Error {}

/** Ringback answered, and said no. After any other `Problem`, it may or may not have the request. */
export class Refusal extends Problem {}

export const hasKey = () => localStorage.getItem(KEY) !== null;

/** @param {string} key */
export function keepKey(key) {
  localStorage.removeItem(FAREWELL);
  localStorage.setItem(KEY, key);
}

/** Returns why this browser was last signed out, if Ringback said. */
export const farewell = () => localStorage.getItem(FAREWELL) ?? "";

/** @param {number} ms */
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** @param {string} operation @param {object} [body] @param {RequestInit} [options] @returns {Promise<any>} */
export async function ask(operation, body = {}, { signal, ...options } = {}) {
  const unreached = () => Promise.reject(new Problem("Ringback cannot be reached just now."));
  const reply = await fetch(`page/${operation}`, {
    method: "POST",
    headers: { "content-type": "application/json", "x-ringback-key": localStorage.getItem(KEY) ?? "" },
    body: JSON.stringify(body),
    signal: AbortSignal.any([AbortSignal.timeout(PATIENCE_MS), ...(signal ? [signal] : [])]),
    ...options,
  }).catch(unreached);
  if (reply.ok) return reply.json().catch(unreached);
  if (reply.status >= 500 || reply.status === 429) return unreached();
  const { problem = "Ringback refused that." } = await reply.json().catch(() => ({}));
  if (reply.status === 401 && hasKey() && !operation.startsWith("sign-in")) leave(problem);
  throw new Refusal(problem);
}

/** The ids of requests that may have arrived, by what they said. @type {Map<string, string>} */
const unconfirmed = new Map();

/**
 * Asks for something that changes things, and tries again if Ringback cannot be reached.
 * The same request keeps its `id` until it is answered, so it counts once.
 * @param {string} operation @param {object} body
 */
export async function askOnce(operation, body) {
  const request = JSON.stringify([operation, body]);
  const id = unconfirmed.get(request) ?? crypto.randomUUID();
  unconfirmed.set(request, id);
  for (let attempt = 0; ; attempt++) {
    try {
      const answer = await ask(operation, { id, ...body });
      unconfirmed.delete(request);
      dispatchEvent(new Event("changed"));
      return answer;
    } catch (error) {
      if (error instanceof Refusal) unconfirmed.delete(request);
      if (error instanceof Refusal || attempt === RETRY_MS.length) throw error;
      await pause(RETRY_MS[attempt]);
    }
  }
}

/**
 * Performs one of Ringback's actions.
 * @param {string} action @param {object} [given] @returns {Promise<{words: string, data: any}>}
 */
export const act = (action, given = {}) => askOnce("act", { action, arguments: given });

/** Forgets this browser's key and drafts. Reloading then takes everything private off the screen. */
export function leave(why = "") {
  localStorage.setItem(FAREWELL, why);
  for (const name of Object.keys(localStorage))
    if (name === KEY || name.startsWith(DRAFTS)) localStorage.removeItem(name);
  location.reload();
}
