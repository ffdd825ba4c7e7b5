// How a task is summed up, in a list and at the head of its own screen.

import { dollars, link, when } from "./parts.js";
import { h } from "./view.js";

/**
 * @typedef {object} Outline
 * @property {number} id
 * @property {string} project
 * @property {string} description
 * @property {string} state
 * @property {boolean} is_unfinished
 * @property {"passed" | "failed" | null} check
 * @property {string} changes
 * @property {boolean} has_conflict
 * @property {boolean} is_planning
 * @property {{url: string, state: string} | null} pull_request
 * @property {number} run
 * @property {string} summary
 * @property {string} findings
 * @property {string} activity
 * @property {string} agent
 * @property {string | null} machine
 * @property {number} cost_usd
 * @property {number} queued_at
 */

/** @type {Record<string, string>} */
const STATES = { waiting: "needs you", cancelled: "stopped" };
/** @type {Record<string, string>} */
const STANDINGS = { waiting: "changes wait", applied: "applied", kept: "kept", undone: "undone" };

/** @param {Outline} task */
export function badges({ state, is_unfinished, check, changes, has_conflict, is_planning, pull_request }) {
  const isFailing = state === "done" && check === "failed";
  const isPublished = pull_request && changes !== "undone";
  const standing = !(is_unfinished || (isPublished && changes === "applied")) && STANDINGS[changes];
  return h(
    "span.badges",
    h("span.badge", { class: isFailing ? "failed" : state }, isFailing ? "check fails" : (STATES[state] ?? state)),
    has_conflict ? h("span.badge.failed", "conflicts") : standing && h("span.badge", standing),
    isPublished && h("span.badge", `pull request ${pull_request.state}`),
    is_planning && h("span.badge", "plan mode"),
  );
}

/** @param {Outline} task */
export function facts({ queued_at, agent, machine, cost_usd }) {
  return [when(queued_at * 1000), agent, machine, cost_usd && dollars(cost_usd)].filter(Boolean).join(" · ");
}

/** @param {Outline} task @param {import("./view.js").Child} [control] */
export function card(task, control) {
  return h(
    "div.card.task",
    { key: task.id },
    h("div.row", link("a.stretched.quiet", `task/${task.id}`, `Task ${task.id} in ${task.project}`), badges(task)),
    h("p.request", task.description),
    task.activity && h("p.activity", task.activity),
    !task.is_unfinished &&
      h("p.quiet.findings", (task.state === "done" && task.changes !== "none" && task.findings) || task.summary),
    h("div.row", h("p.quiet", facts(task)), control),
  );
}
