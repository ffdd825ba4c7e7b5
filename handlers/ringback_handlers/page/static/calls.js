// The list of calls, and one call's transcript.

import { query } from "./data.js";
import { link, loaded, scroller, when } from "./parts.js";
import { route } from "./router.js";
import { h } from "./view.js";

/** @typedef {{key: string, kind: keyof typeof KINDS, trust: keyof typeof PROOFS, state: string, number: string, started_at: number}} Call */

const KINDS = { incoming: "Call from", placed: "Call to", practice: "Practice call" };
const PROOFS = { pin: "PIN given", dialled: "answered", claimed: "no PIN", none: "not answered" };

export function calls() {
  const list = (/** @type {{calls: Call[]}} */ { calls }) => [
    calls.map((each) => link("a.card", `call/${each.key}`, outline(each))),
    !calls.length && h("p.empty", "There have been no calls yet."),
  ];
  return scroller("calls", link("a.button.primary", "phone", "Practice phone"), loaded(query("calls"), list));
}

export function call() {
  const one = (/** @type {Call & {said: {speaker: string, text: string}[]}} */ call) => [
    outline(call),
    call.trust === "claimed" &&
      call.kind === "incoming" &&
      h("p.quiet", "Caller ID can be forged, so this may not have been you."),
    h(
      "div.lines",
      call.said.map(({ speaker, text }) => utterance(text, speaker === "caller")),
    ),
    !call.said.length && h("p.empty", "Nothing of this call is kept."),
  ];
  const { subject } = route();
  return scroller(`call/${subject}`, loaded(query("call", { call: subject }), one));
}

/** @param {string} text @param {boolean} isCallers */
export function utterance(text, isCallers) {
  return h(
    "article",
    { class: isCallers && "mine" },
    h("span.spoken", isCallers ? "Caller: " : "Ringback: "),
    h("div.words", text),
  );
}

/** @param {Call} call */
function outline(call) {
  const badge = call.state === "ended" ? h("span.badge", PROOFS[call.trust]) : h("span.badge.running", "live");
  return [
    h("div.row", h("strong", `${KINDS[call.kind]} ${call.number}`), badge),
    h("p.quiet", when(call.started_at * 1000)),
  ];
}
