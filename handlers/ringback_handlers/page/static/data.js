// What the page knows: Ringback's pulse, which is always live, and the answers that screens ask for.

import { ask, hasKey, pause } from "./server.js";
import { redraw } from "./view.js";

/** @typedef {{text: string, style: string, href?: string}} Span */
/** @typedef {{label: string, says: string}} Choice */
/**
 * @typedef {object} Line One message in the chat.
 * @property {string} key
 * @property {number} number
 * @property {number} at
 * @property {boolean} is_owners
 * @property {boolean} is_unread
 * @property {boolean} is_request
 * @property {Span[]} body
 * @property {Span[]} footer
 * @property {Choice[]} buttons
 * @property {string | null} file
 * @property {number | null} task
 * @property {string | null} approval
 * @property {"result" | "progress" | null} role
 */

const HIDDEN_PAUSE_MS = 30_000;
const LONGEST_RETRY_MS = 15_000;
const REFRESH_MS = 30_000;
const MOST_ANSWERS = 300;

export const pulse = {
  /** Whether the first pulse has come. */
  isKnown: false,
  /** Whether Ringback cannot be reached, so that all else here may be stale. */
  isLost: false,
  /** @type {string[]} The codes of the requests that wait. */
  approvals: [],
  /** @type {string[]} */
  projects: [],
  /** @type {string[]} What is wrong that stops work, in sentences. */
  trouble: [],
  /** @type {number | null} The task that the chat's next message goes to. */
  focus: null,
  /** @type {Map<string, Line>} The chat's lines, by keys that sort in the order that they were said. */
  lines: new Map(),
};

/** @type {((lines: Line[]) => void)[]} */
const listeners = [];

/** Calls `listener` with the lines that are new since the page opened. @param {(lines: Line[]) => void} listener */
export const onNewLines = (listener) => listeners.push(listener);

/** @type {Map<string, {value?: any, text?: string, problem?: string, age?: number, isAsking?: boolean}>} */
const answers = new Map();
let age = 0;

/**
 * Returns the latest answer to a request that only reads, and asks again if anything has changed.
 *
 * Call it while describing a screen, which is redrawn when the answer comes. `value` is undefined
 * until the first has. With `isFixed`, an answer that has come is never asked for again.
 *
 * @param {string} operation @param {object} [body] @returns {{value?: any, problem?: string}}
 */
export function query(operation, body = {}, { isFixed = false } = {}) {
  const request = JSON.stringify([operation, body]);
  const known = answers.get(request) ?? {};
  answers.delete(request); // The latest used goes last.
  answers.set(request, known);
  if (answers.size > MOST_ANSWERS) answers.delete(answers.keys().next().value ?? "");
  const isFresh = known.age === age || (known.text !== undefined && (isFixed || document.hidden));
  if (isFresh || known.isAsking) return known;
  Object.assign(known, { age, isAsking: true });
  ask(operation, body)
    .then((value) => {
      const text = JSON.stringify(value);
      Object.assign(known, { problem: undefined }, text !== known.text && { value, text });
    })
    .catch((error) => Object.assign(known, { problem: error.message }))
    .finally(() => {
      known.isAsking = false;
      redraw();
    });
  return known;
}

/** Drops an answer, for a screen that must not open with a stale one. @param {string} operation @param {object} body */
export const forget = (operation, body) => answers.delete(JSON.stringify([operation, body]));

/** Has the screen ask again for all that it shows. */
export function refresh() {
  age++;
  redraw();
}

/** Keeps `pulse` up to date for as long as this browser is signed in. */
export async function stayLive() {
  addEventListener("changed", refresh);
  document.addEventListener("visibilitychange", refresh);
  setInterval(refresh, REFRESH_MS);
  let [stamp, edition, after, retryMs] = ["", "", 0, 500];
  while (hasKey()) {
    // A request that was waiting when a phone slept may never be answered.
    const asking = new AbortController();
    const { signal } = asking;
    document.addEventListener("visibilitychange", () => document.hidden || asking.abort(), { signal });
    try {
      const news = await ask("pulse", { stamp, after, is_watching: !document.hidden }, { signal });
      if (pulse.isKnown && news.edition !== edition) return location.reload();
      if (pulse.isKnown && (news.stamp !== stamp || news.lines.length)) refresh();
      take(news);
      after = Math.max(after, ...news.lines.map((/** @type {Line} */ line) => line.number));
      [stamp, edition, retryMs] = [news.stamp, news.edition, 500];
      await (document.hidden ? untilShown(HIDDEN_PAUSE_MS) : pause(news.pause * 1000));
    } catch {
      if (signal.aborted) continue;
      [pulse.isLost, stamp, retryMs] = [true, "", Math.min(2 * retryMs, LONGEST_RETRY_MS)];
      redraw();
      await untilShown(retryMs);
    } finally {
      asking.abort();
    }
  }
  location.reload(); // Another tab has signed out.
}

/** @param {Pick<typeof pulse, "approvals" | "projects" | "focus" | "trouble"> & {lines: Line[]}} news */
function take({ approvals, projects, focus, trouble, lines }) {
  const added = pulse.isKnown ? lines.filter((line) => !pulse.lines.has(line.key)) : [];
  for (const line of lines) pulse.lines.set(line.key, line);
  Object.assign(pulse, { approvals, projects, focus, trouble, isKnown: true, isLost: false });
  redraw();
  if (added.length) for (const listener of listeners) listener(added);
}

/** Waits until the tab is shown or hidden, or `ms` have passed. @param {number} ms */
function untilShown(ms) {
  const signal = AbortSignal.timeout(ms);
  return new Promise((resolve) => {
    signal.onabort = resolve;
    document.addEventListener("visibilitychange", resolve, { signal });
  });
}
