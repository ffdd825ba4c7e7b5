// One request as a form: what is asked, the ways to answer it, and how it ended.

import { pulse, refresh } from "./data.js";
import { couldBeAPin, keep, kept } from "./drafts.js";
import { button, link, styled, when } from "./parts.js";
import { signWithPasskey } from "./passkeys.js";
import { guarded, inDoubt } from "./saying.js";
import { ask, Problem, Refusal } from "./server.js";
import { component, h, redraw } from "./view.js";

/** @import { Span } from "./data.js" */
/** @typedef {"passkey" | "code" | "ring" | "tap"} Proof */
/**
 * @typedef {object} Form
 * @property {string} code
 * @property {string} fingerprint
 * @property {number | null} task
 * @property {string} kind
 * @property {string} heading
 * @property {Span[]} body
 * @property {{name: string, detail: string}[]} options
 * @property {boolean} takes_several
 * @property {number[]} ticked The options that were picked in a chat.
 * @property {string} risk
 * @property {Proof[]} proofs The ways to confirm it, if it needs confirming.
 * @property {string} grant_terms What allowing it for the task means, if that can be done.
 * @property {string} obstacle Why it cannot be allowed here.
 * @property {number} expires_at
 * @property {string} ending
 * @property {boolean} is_yes
 * @property {boolean} has_words Whether any went with the answer that ended it.
 * @property {string | null} next The code of the next question of its set.
 */
/** @typedef {{words: string, chosen?: number[], isSent?: boolean}} Draft */
/** @typedef {{allow: boolean, for_task?: boolean, proof?: Proof, digits?: string}} Answer */
/**
 * @typedef {object} Card
 * @property {Form} form
 * @property {Answer | null} yes The yes that waits to be confirmed.
 * @property {string} digits
 * @property {string} note
 * @property {boolean} isBusy
 */

/** For how long a form that has ended keeps its place and its size. */
export const HOLD_MS = 2400;
const DRAFTS = "ringback-draft:request-";
const LONGEST_WORDS = 4000;
const NO_CONDITIONS = "Only Deny passes your words on. To allow it without them, press again.";

/** The last form of each request that is known to have ended. @type {Map<string, Form>} */
export const ended = new Map();

/** @type {Map<string, Draft>} */
const drafts = new Map();

/** @param {string} code @returns {Draft} */
function draftAt(code) {
  const draft = drafts.get(code) ?? { words: "", ...kept(DRAFTS + code) };
  drafts.set(code, draft);
  return draft;
}

// Another tab has the same form. What it has cleared away stays here, to be shown if it was not sent.
addEventListener("storage", ({ key, newValue }) => {
  if (!(key?.startsWith(DRAFTS) && newValue)) return;
  drafts.delete(key.slice(DRAFTS.length));
  draftAt(key.slice(DRAFTS.length));
  redraw();
});

/** Returns what the owner has typed in a form, unless it has gone with the answer that counted. @param {string} code */
export function unsentWords(code) {
  const { words, isSent } = draftAt(code);
  return isSent && ended.get(code)?.has_words ? "" : words.trim();
}

/** @param {Form} form */
const draftOf = ({ code, ticked }) => ({ chosen: ticked, ...draftAt(code) });

/** Changes a draft. It outlasts a reload, for a phone may drop a tab that is out of view. @param {Form} form @param {Partial<Draft>} change */
function edit(form, change) {
  const draft = { ...draftOf(form), isSent: false, ...change };
  drafts.set(form.code, draft);
  keep(DRAFTS + form.code, couldBeAPin(draft.words) ? { ...draft, words: "" } : draft);
  const waiting = pulse.approvals.filter((code) => !ended.has(code)).map((code) => DRAFTS + code);
  for (const key of Object.keys(localStorage)) if (key.startsWith(DRAFTS) && !waiting.includes(key)) keep(key, null);
}

/** @typedef {{form: Form, linksToTask: boolean, dismiss?: () => void}} CardProps */
export const requestCard = component((/** @type {CardProps} */ first) => {
  /** @type {Card} */
  const card = { form: first.form, yes: null, digits: "", note: "", isBusy: false };
  let [hasControls, isFolding] = [!first.form.ending, false];
  const fold = () => {
    hasControls = false;
    redraw();
  };
  return ({ form, linksToTask, dismiss }) => {
    const last = ended.get(form.code);
    if (last && !isFolding) setTimeout(fold, HOLD_MS);
    if (!last) card.form = form;
    isFolding = Boolean(last);
    const lost = last && unsentWords(form.code);
    return h(
      "div.card.ask",
      { role: "group", "aria-label": form.heading, class: last ? "ended" : form.risk && "risky" },
      h("h2", form.heading.replace(/(\d+) of (\d+)\)$/, "$1\u00a0of\u00a0$2)")),
      h("div.words", { class: form.kind === "plan" && "quoted" }, styled(form.body)),
      form.risk && h("p.risk", h("strong", "Risky. "), form.risk),
      h("p.note", { role: "alert" }, card.note),
      h(
        "div.answer",
        hasControls && !lost && h("div.controls", { inert: Boolean(last) }, controls(card)),
        h("p.ending", { role: "status", class: last?.is_yes && "done" }, last?.ending),
      ),
      lost && [h("p.quiet", "What you wrote was not passed on:"), h("p.words", lost)],
      lost && dismiss && h("div.buttons", button("button", "Dismiss", dismiss)),
      h(
        "p.row.quiet",
        h("span", !last && `Expires ${when(form.expires_at * 1000)}`),
        linksToTask && form.task && link("a", `task/${form.task}`, `Open task ${form.task}`),
      ),
    );
  };
});

/** @param {Card} card */
function controls(card) {
  const { form } = card;
  if (card.yes && !form.obstacle) return confirmation(card, card.yes);
  return [form.obstacle && h("p.finding", form.obstacle), form.kind === "question" ? question(card) : permission(card)];
}

/** @param {string} name @param {string} label @param {() => unknown} onclick */
const press = (name, label, onclick) => guarded({ key: label, name, label, onclick });

/** @param {Form} form @param {string} label */
function wordsBox(form, label) {
  const oninput = (/** @type {{target: HTMLTextAreaElement}} */ event) => edit(form, { words: event.target.value });
  const { words } = draftOf(form);
  return h("textarea", {
    "aria-label": label,
    placeholder: label,
    rows: 1,
    maxLength: LONGEST_WORDS,
    value: words,
    oninput,
  });
}

/** @param {Card} card */
function permission(card) {
  const { form } = card;
  return [
    wordsBox(form, "Reason, if you deny it (optional)"),
    h(
      "div.buttons",
      !form.obstacle && press("button.primary", "Allow", () => allow(card, false)),
      press("button", "Deny", () => send(card, { allow: false })),
      form.grant_terms && press("button.grant", "Allow for this task", () => allow(card, true)),
    ),
    form.grant_terms && h("p.quiet", form.grant_terms.replace(/^This/, "“Allow for this task”")),
  ];
}

/** @param {Card} card */
function question(card) {
  const { form } = card;
  const { chosen, words } = draftOf(form);
  const option = (/** @type {Form["options"][0]} */ { name, detail }, /** @type {number} */ index) => {
    const checked = chosen.includes(index);
    const others = form.takes_several ? chosen.filter((each) => each !== index) : [];
    // A click, so that a second one clears a choice that the owner's own words are to replace.
    const onclick = () => edit(form, { chosen: checked ? others : [...others, index] });
    const input = h("input", { type: form.takes_several ? "checkbox" : "radio", name: form.code, checked, onclick });
    return h("label.option", input, h("span.words", h("strong", name), detail && h("small", detail)));
  };
  const answer = () => {
    if (chosen.length) return allow(card, false);
    if (words.trim()) return send(card, { allow: false });
    card.note = "Choose an option, or answer in your own words.";
  };
  const none = () => {
    edit(form, { chosen: [] });
    return send(card, { allow: false });
  };
  const hint = form.takes_several ? "Choose all that apply" : "Choose one";
  return [
    form.options.length > 0 && h("fieldset", h("legend.quiet", hint), form.options.map(option)),
    wordsBox(form, chosen.length ? "Add your own words (optional)" : "Or answer in your own words"),
    h("div.buttons", press("button.primary", "Send answer", answer), press("button", "None of these", none)),
  ];
}

/** Describes the ways to confirm a yes to a risky request. @param {Card} card @param {Answer} yes */
function confirmation(card, yes) {
  const { proofs, grant_terms } = card.form;
  const by = (/** @type {Proof} */ proof) => () =>
    send(card, { ...yes, proof, ...(proof === "code" && { digits: card.digits }) });
  const code = h("input", {
    "aria-label": "Authenticator code",
    placeholder: "Authenticator code",
    inputMode: "numeric",
    autocomplete: "one-time-code",
    maxLength: 8,
    value: card.digits,
    oninput: (/** @type {{target: HTMLInputElement}} */ event) => (card.digits = event.target.value),
    onkeydown: (/** @type {KeyboardEvent} */ event) => event.key === "Enter" && by("code")(),
  });
  const first = (/** @type {Proof} */ proof) => (proofs[0] === proof ? "button.primary" : "button");
  const mounted = (/** @type {HTMLElement} */ node) => {
    ((proofs[0] === "code" && node.querySelector("input")) || node).focus({ preventScroll: true });
    node.scrollIntoView({ block: "nearest" });
  };
  return h(
    "div.confirm",
    { tabIndex: -1, mounted },
    h("p", h("strong", yes.for_task ? "Allow it for this task? " : "Allow it once? "), yes.for_task && grant_terms),
    proofs.includes("code") && h("div.field", code, press(first("code"), "Confirm", by("code"))),
    h(
      "div.buttons",
      button("button", "Cancel", () => Object.assign(card, { yes: null, digits: "", note: "" })),
      proofs.includes("passkey") && press("button.primary", "Use passkey", by("passkey")),
      proofs.includes("ring") && press(first("ring"), "Ring me for my PIN", by("ring")),
      proofs.includes("tap") && press("button.danger", "Confirm", by("tap")),
    ),
  );
}

/** Says yes, or for a risky request asks to have that confirmed. @param {Card} card @param {boolean} forTask */
function allow(card, forTask) {
  const yes = { allow: true, for_task: forTask };
  // They may be a condition, which the agent would never hear of.
  if (card.form.kind !== "question" && draftOf(card.form).words.trim()) {
    if (card.note !== NO_CONDITIONS) return Object.assign(card, { note: NO_CONDITIONS });
    edit(card.form, { words: "" });
  }
  if (!card.form.proofs.length) return send(card, yes);
  Object.assign(card, { yes, note: "" });
  if (card.form.proofs[0] === "passkey") return send(card, { ...yes, proof: "passkey" });
}

/** Gives the verdict on the very form that is shown. @param {Card} card @param {Answer} answer */
async function send(card, answer) {
  if (card.isBusy) return;
  const { form } = card;
  const { chosen, words } = draftOf(form);
  const scope = { code: form.code, fingerprint: form.fingerprint, for_task: answer.for_task, chosen };
  const wasSent = draftAt(form.code).isSent;
  Object.assign(card, { isBusy: true, note: "" });
  try {
    const signed = answer.proof === "passkey" ? await signWithPasskey(await ask("request-challenge", scope)) : null;
    edit(form, { isSent: true }); // It stays so if the reply is lost, since the verdict may not have been.
    const reply = await ask("verdict", { ...scope, ...answer, words, signed }).catch(inDoubt);
    if (reply.form.ending) ended.set(form.code, reply.form);
    edit(form, { isSent: reply.is_taken || wasSent });
    Object.assign(card, { note: reply.note, digits: "" });
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    if (error instanceof Refusal) edit(form, { isSent: wasSent });
    card.note = error.message;
  } finally {
    card.isBusy = false;
    refresh();
  }
}
