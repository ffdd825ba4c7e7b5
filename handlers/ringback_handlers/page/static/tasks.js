// The list of tasks, and one task's report. What Ringback found comes before what the agent says.

import { button, dollars, element, link, section, styled, when } from "./dom.js";
import { buttons, say } from "./saying.js";

const LINE_TAGS = { "+": "ins", "-": "del", "@": "i" };
const FILES_OPEN = 5;

export function list({ tasks }) {
  if (!tasks.length) return [element("p.empty", "There are no tasks yet. Ask for one in the ", link("a", "chat", "chat"), ".")];
  const last = tasks.at(-1).id;
  return [
    tasks.map((task) =>
      link(
        "a.card",
        `task/${task.id}`,
        element("div.row", element("strong", `Task ${task.id} in ${task.project}`), badge(task)),
        element("p", task.description),
        activity(task),
        task.findings && element("p.quiet", task.findings),
        element("p.quiet", facts(task)),
      ),
    ),
    last > 1 && link("a.button", `tasks/${last}`, "Older tasks"),
  ];
}

export function one(task) {
  const stop = { label: "Stop", says: `/stop ${task.id}` };
  const followUp = async () => (await say(`/task ${task.id}`, { is_tap: true })) && (location.hash = "chat");
  return [
    element("div.row", element("strong", task.project), badge(task)),
    element("p.quiet", facts(task)),
    task.progress.length ? element("div.card.words", styled(task.progress)) : activity(task),
    task.state === "waiting" && link("a.button.primary", "requests", "See its request"),
    section("What Ringback found", task.findings && element(`p.finding.${task.check}`, task.findings)),
    section("Proof", task.proof_details.map((line) => element("p.words", line))),
    task.answer
      ? section("What the agent says", element("div.card.words", styled(task.answer)))
      : section("How it stopped", task.summary && element("p.words", task.summary)),
    section("Changes", task.files.map((file) => diff(file, task.files.length <= FILES_OPEN))),
    element(
      "div.buttons",
      buttons(task.is_unfinished ? [stop] : task.buttons.filter(({ says }) => !says.startsWith("/diff"))),
      button("button", "Follow up", followUp),
      task.pull_request && Object.assign(element("a.button", "See it on GitHub"), { href: task.pull_request.url, target: "_blank", rel: "noreferrer" }),
    ),
    section("The request", task.requests.map((text) => element("p.words", text))),
  ];
}

function badge({ state, check }) {
  return state === "done" && check === "failed" ? element("span.badge.failed", "check fails") : element(`span.badge.${state}`, state);
}

function activity(task) {
  return task.activity && element("p.activity", task.activity);
}

function facts(task) {
  return [when(task.created_at), task.agent, task.machine, task.cost_usd && dollars(task.cost_usd)].filter(Boolean).join(" · ");
}

function diff({ name, lines }, open) {
  const rows = lines.map((line) => element(LINE_TAGS[line[0]] ?? "span", line));
  return Object.assign(element("details.diff", element("summary", name), element("pre", rows)), { open });
}
