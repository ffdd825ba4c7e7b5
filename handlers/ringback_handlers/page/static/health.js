// How Ringback is.

import { pulse, query } from "./data.js";
import { loaded, scroller } from "./parts.js";
import { h } from "./view.js";

/** @typedef {{name: string, status: string, detail: string}} Check */

/** Each status's word and colour. @type {Record<string, [string, string]>} */
const BADGES = {
  ok: ["OK", "done"],
  off: ["Off", ""],
  warn: ["Warning", "waiting"],
  fail: ["Failing", "failed"],
  unknown: ["Unknown", ""],
};

export function health() {
  const answer = query("health");
  const isLost = pulse.isLost || Boolean(answer.problem);
  return scroller("health", isLost ? lost(answer.value?.checks ?? []) : loaded(answer, ({ checks }) => known(checks)));
}

/** Sets apart the command with which some advice ends. @param {string} advice */
export function withCommand(advice) {
  const at = advice.search(/: ringback /);
  return at < 0 ? advice : [advice.slice(0, at + 2), h("code.command", advice.slice(at + 2))];
}

/** @param {Check[]} checks */
function known(checks) {
  const [failing, warnings] = ["fail", "warn"].map((status) => checks.filter((each) => each.status === status));
  const rest = checks.filter((each) => !failing.includes(each) && !warnings.includes(each));
  const [colour, words] = failing.length
    ? ["failed", "Work is held up"]
    : warnings.length
      ? ["waiting", "Ringback is running, with warnings"]
      : ["done", "All is well"];
  return [
    h("div.finding", { class: colour, role: "status" }, h("h2", words)),
    h("ul.card", [...failing, ...warnings, ...rest].map(item)),
  ];
}

/** What was last known may no longer be true, so none of it is shown as well. @param {Check[]} checks */
function lost(checks) {
  const advice = "It may have stopped, or this device may be offline. On your computer, run: ringback doctor";
  const unknown = checks.map(({ name }) => item({ name, status: "unknown", detail: "" }));
  return [
    h("div.finding.failed", { role: "alert" }, h("h2", "Ringback cannot be reached"), h("p", withCommand(advice))),
    unknown.length > 0 && h("ul.card", unknown),
  ];
}

/** @param {Check} check */
function item({ name, status, detail }) {
  const [word, colour] = BADGES[status];
  return h(
    "li",
    { key: name },
    h("div.row", h("strong", name), h("span.badge", { class: colour }, word)),
    detail && h("p.quiet", withCommand(detail)),
  );
}
