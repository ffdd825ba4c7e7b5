// One task: its conversation beside its review, or on a phone one of them at a time.
//
// What Ringback found comes before the buttons that act on it, and before what the agent says.

import { isAttended } from "./attention.js";
import { badges } from "./cards.js";
import { composer } from "./composer.js";
import { forget, pulse, query } from "./data.js";
import { attached } from "./files.js";
import { button, dollars, outward, section, styled, toast, unloaded } from "./parts.js";
import { requestForms } from "./requests.js";
import { checkReport, review } from "./review.js";
import { go, route } from "./router.js";
import { buttons } from "./saying.js";
import { act, ask } from "./server.js";
import { transcript } from "./transcript.js";
import { component, h, redraw } from "./view.js";

/** @import { Choice, Line, Span } from "./data.js" */
/**
 * @typedef {object} Detail
 * @property {string} headline
 * @property {string | null} model
 * @property {number | null} ended_at
 * @property {number} changes_moved_at When its changes were last applied, kept or undone.
 * @property {Choice[]} buttons
 * @property {string | null} job What is being done to its changes just now.
 * @property {boolean} is_unread
 *
 * @typedef {import("./cards.js").Outline & Detail} Task
 * @typedef {import("./review.js").Reading & {run: number, top: number}} Reading Kept while the other pane is shown.
 */

const PANES = { conversation: "Conversation", review: "Review" };
const LONGEST_UNFOLDED = 400;
const MOST_LINES_UNFOLDED = 6;
const isWide = matchMedia("(min-width: 72rem)");
isWide.onchange = redraw;

export function task() {
  const id = Number(route().subject);
  return screen({ key: id, id });
}

const screen = component((/** @type {{id: number}} */ { id }) => {
  let [usual, markedRun] = ["", -1];
  const earlier = new Set(pulse.isKnown ? pulse.lines.keys() : []);
  /** @type {Reading} */
  const reading = { run: -1, top: 0, unfolded: new Map(), drawn: 0 };
  forget("task", { id });
  return () => {
    const { value: task, problem } = query("task", { id });
    if (!task) return unloaded(problem);
    usual ||= !task.is_unfinished && hasResult(task) ? "review" : "conversation";
    if (reading.run !== task.run) Object.assign(reading, { run: task.run, top: 0 }); // A new result starts at its check.
    const { part } = route();
    const shown = isWide.matches ? Object.keys(PANES) : [Object.hasOwn(PANES, part) ? part : usual];
    if (task.is_unread && isAttended() && markedRun !== task.run) {
      markedRun = task.run;
      ask("task-read", { id, run: task.run }).catch(() => (markedRun = -1));
    }
    const isDeciding = shown.includes("review") && !task.is_unfinished && (task.buttons.length > 0 || task.job);
    const told = toldOf(task);
    // What was said before the changes last moved, at the terminal perhaps, no longer holds.
    const isReply = (/** @type {Line} */ line) =>
      !(line.file || earlier.has(line.key)) && line.at >= Math.max(task.ended_at ?? 0, task.changes_moved_at);
    const reply = isDeciding ? told.findLast(isReply) : undefined;
    return h(
      "div.one-task",
      status(task),
      !isWide.matches && tabs(task, shown[0]),
      shown.includes("conversation") &&
        conversation(
          task,
          told.filter((line) => line !== reply),
        ),
      (isWide.matches || !isDeciding) && box(task),
      shown.includes("review") && verdict(task, reading),
      isDeciding && decision(task, reply),
    );
  };
});

/** Returns whether a task's review holds more than its conversation does. @param {Task} task */
const hasResult = (task) => task.changes !== "none" || task.check === "failed";

/** @param {Task} task */
function box(task) {
  const placeholder = task.is_unfinished ? "Steer it" : "Ask for more";
  const onSent = () => show(task, "conversation");
  return composer({ to: { task: task.id }, label: `Message to task ${task.id}`, placeholder, onSent });
}

/** @param {Task} task @param {string} pane */
const show = (task, pane) => go(`task/${task.id}/${pane}`, { replaces: true });

/** @param {Task} task */
function status(task) {
  const about = [task.project, task.agent, task.model, task.machine, task.cost_usd && dollars(task.cost_usd)].filter(
    Boolean,
  );
  const time = task.is_unfinished
    ? clock({ since: task.queued_at })
    : task.ended_at && duration(task.ended_at - task.queued_at);
  return h(
    "div.status",
    h("div", badges(task), h("p.quiet", about.join(" · "), time && [" · ", time])),
    task.is_unfinished && button("button.danger", "Stop", () => act("cancel_task", { task_id: task.id })),
  );
}

/** @param {Task} task @param {string} current */
function tabs(task, current) {
  const tab = (/** @type {[string, string]} */ [pane, label]) =>
    button("button", label, () => show(task, pane), { "aria-pressed": pane === current });
  return h("div.tabs", Object.entries(PANES).map(tab));
}

/** @param {Task} task @param {Line[]} told */
function conversation(task, told) {
  const hasMore = task.buttons.length > 0 || hasResult(task);
  const activity = task.activity || (task.state === "running" && "Working…");
  const toReview = hasMore && button("button.primary", "See the result", () => show(task, "review"));
  return h(
    "div.scroller.conversation",
    { tabIndex: 0, role: "region", "aria-label": "Conversation" },
    transcript({ task: task.id }),
    task.state !== "waiting" && activity && h("p.activity", activity),
    task.is_unfinished && !told.some((line) => line.buttons.length) && buttons(task.buttons),
    told.map((line) => h("article", { key: line.key }, said(line, task.is_unfinished ? [] : task.buttons))),
    !(task.is_unfinished || isWide.matches) && finding(task, toReview),
    requestForms({ task: task.id }),
  );
}

/** @param {Task} task @param {Reading} reading */
function verdict(task, reading) {
  const opened = task.pull_request;
  const mounted = (/** @type {Element} */ node) => {
    node.scrollTop = reading.top;
    node.addEventListener("scroll", () => (reading.top = node.scrollTop), { passive: true });
  };
  return h(
    "div.scroller.verdict",
    { tabIndex: 0, role: "region", "aria-label": "Review", mounted },
    !isWide.matches && requestForms({ task: task.id }),
    !task.is_unfinished && finding(task, opened && outward("a", opened.url, "See the pull request")),
    checkReport({ task: task.id }),
    task.state === "done" && account({ key: task.run, id: task.id, run: task.run }),
    review({ task: task.id, reading }),
    task.is_unfinished && h("p.empty.unless-filled", "Its changes appear here as it makes them."),
  );
}

/** @param {Task} task @param {import("./view.js").Child} more */
function finding(task, more) {
  const mood = task.state === "done" ? task.check : task.state;
  return h(
    "div.finding",
    { class: mood },
    h("h2", task.headline),
    task.state !== "done" && h("p.words", task.summary),
    h("p.words", task.findings),
    more,
    task.is_planning &&
      button("button", "End plan mode", async () => {
        toast((await act("set_plan_mode", { task_id: task.id, on: false })).words);
      }),
  );
}

/** Describes the buttons that decide on a result, under what came of the last. @param {Task} task @param {Line} [reply] */
function decision(task, reply) {
  return h(
    "div.decision",
    h("div", { role: "status" }, reply && !task.job && h("div.news", { tabIndex: 0 }, said(reply, task.buttons))),
    task.job ? h("p.activity", task.job) : buttons(task.buttons),
  );
}

/** Returns what the chat has been told of a task's latest run, apart from what this screen shows anyway. @param {Task} task */
function toldOf({ id, queued_at }) {
  const isRemark = (/** @type {Line} */ line) => !(line.role || line.approval || line.is_owners);
  return [...pulse.lines.values()].filter((line) => line.task === id && line.at >= queued_at && isRemark(line));
}

/** @param {Line} line @param {Choice[]} offered Buttons that the screen has anyway. */
function said({ key, body, file, buttons: all }, offered) {
  const choices = all.filter(({ says }) => !offered.some((each) => each.says === says));
  return [
    body.length > 0 && h("div.words", styled(body)),
    file && attached({ line: key, name: file }),
    buttons(choices, key),
  ];
}

/** The agent's report. A long one is folded, so that the files are near. */
const account = component((/** @type {{id: number, run: number}} */ { id, run }) => {
  let isOpen = false;
  return () => {
    /** @type {Span[]} */
    const report = query("task-report", { id, run }, { isFixed: true }).value ?? [];
    const text = report.map((span) => span.text).join("");
    const isLong = text.length > LONGEST_UNFOLDED || text.split("\n").length > MOST_LINES_UNFOLDED;
    const words = h("div.words", { class: isLong && !isOpen && "folded" }, styled(report));
    const toggle = isLong && button("button.plain", isOpen ? "Show less" : "Show all", () => (isOpen = !isOpen));
    return section("What the agent says", text && h("div.card.account", words, toggle));
  };
});

/** The time since a moment, which ticks without the page being redrawn. */
const clock = component((/** @type {{since: number}} */ { since: first }, ended) => {
  let [since, node] = [first, /** @type {Element | null} */ (null)];
  const tick = () => node?.replaceChildren(duration(Date.now() / 1000 - since));
  const timer = setInterval(tick, 1000);
  ended.onabort = () => clearInterval(timer);
  const mounted = (/** @type {Element} */ span) => {
    node = span;
    tick();
  };
  return (props) => {
    since = props.since;
    return h("span", { role: "timer", mounted });
  };
});

/** @param {number} time In seconds. */
function duration(time) {
  const seconds = Math.max(0, Math.round(time));
  const minutes = Math.floor(seconds / 60);
  if (minutes >= 60) return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return minutes ? `${minutes} min ${seconds % 60} s` : `${seconds} s`;
}
