// What the owner has begun to write in each box. Words and their reply outlast a reload, and files a change of screen.

import { hasKey } from "./server.js";
import { redraw } from "./view.js";

/** @import { Attachment } from "./uploads.js" */
/** @typedef {{line: string, subject: string}} Reply A line of the chat, and what it is about, such as "task 3". */
/**
 * @typedef {object} Draft
 * @property {string} key
 * @property {string} text
 * @property {Reply | null} reply
 * @property {{id: string, where: string} | null} attempt A try at sending it, which may have arrived.
 * @property {Attachment[]} attachments
 * @property {boolean} isSending
 * @property {number} unheard How many of its voice notes Ringback has yet to transcribe.
 * @property {string} problem
 */

const PREFIX = "ringback-draft:";
// Whatever Ringback takes for part of a PIN, or passes over around one.
const NUMBER_WORDS = new RegExp(
  "\\b(?:zero|oh?|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\\w+teen|\\w+ty|hundred|thousand" +
    "|and|double|triple|treble|won|too?|for|ate|u+[hm]+|e+r+m*|ah+|hm+|unclear|pound|hash|star|dash)\\b",
  "gi",
);

/** @type {Map<string, Draft>} */
const drafts = new Map();

/** Returns whether a text is only numbers, and so may be all or part of a PIN. @param {string} text */
export function couldBeAPin(text) {
  const plain = text.normalize("NFKC").replace(/\p{Cf}/gu, "");
  return !/\p{L}/u.test(plain.replace(/[\p{N}_]/gu, " ").replace(NUMBER_WORDS, ""));
}

/** Returns the draft of one box. @param {{task?: number, start?: object}} to @returns {Draft} */
export function draftFor({ task, start }) {
  const key = PREFIX + (start ? "start" : task ? `task-${task}` : "chat");
  const draft = drafts.get(key) ?? { key, attachments: [], isSending: false, unheard: 0, problem: "", ...stored(key) };
  drafts.set(key, draft);
  return draft;
}

/**
 * Changes a draft and stores it. Any change but that of `attempt` makes it another message.
 * @param {Draft} draft @param {Partial<Draft>} change
 */
export function revise(draft, change) {
  const { key, text, reply, attempt } = Object.assign(draft, { attempt: null, problem: "" }, change);
  keep(key, couldBeAPin(text) ? reply && { reply } : { text, reply, attempt });
}

/** Stores a draft in this browser, or removes it. One that is signed out keeps none. @param {string} key @param {object | null} draft */
export function keep(key, draft) {
  try {
    if (draft && hasKey()) localStorage.setItem(key, JSON.stringify(draft));
    else localStorage.removeItem(key);
  } catch {
    localStorage.removeItem(key); // The storage is full, and an older draft would mislead.
  }
}

/** Returns what `keep` stored, if anything. @param {string} key @returns {object} */
export function kept(key) {
  try {
    return JSON.parse(localStorage.getItem(key) ?? "{}");
  } catch {
    return {};
  }
}

/** @param {string} key @returns {Pick<Draft, "text" | "reply" | "attempt">} */
const stored = (key) => ({ text: "", reply: null, attempt: null, ...kept(key) });

// So that what one tab has sent is not left in another, to be sent again.
addEventListener("storage", ({ key }) => {
  const draft = drafts.get(key ?? "");
  if (!draft || draft.isSending) return;
  Object.assign(draft, stored(draft.key));
  redraw();
});
