// A task's conversation, live: the owner's messages, the agent's words and calls, and its to-do list.

import { query } from "./data.js";
import { button, icon, styled, when } from "./parts.js";
import { ask, pause, Refusal } from "./server.js";
import { component, h, redraw } from "./view.js";

/** @import { Span } from "./data.js" */
/** @import { Part } from "./view.js" */
/** @typedef {{text: string, at: number, sender: string}} Message */
/** @typedef {{text: string, status: "pending" | "in_progress" | "completed"}} ToDo */
/**
 * @typedef {object} Entry
 * @property {string} id
 * @property {number} run
 * @property {number} at
 * @property {number} revision
 * @property {number} page
 * @property {"words" | "call" | "step" | "remark" | "gap"} kind
 * @property {string} state
 * @property {string} tool
 * @property {string} subject
 * @property {string} subagent
 * @property {Span[]} spans
 * @property {boolean} has_output
 */

const RETRY_MS = 3000;
const NEAR_END_PX = 24;
const DOWN = "M6 9l6 6 6-6";
const TICK = "M5 12.5l4.5 4.5L19 7.5";
const RING = "M12 5a7 7 0 1 0 .01 0";

/** @type {Record<string, [label: string, picture: string]>} */
const STATES = {
  running: ["Running", "M12 5a7 7 0 1 1-7 7"],
  waiting: ["Waiting", "M9 6v12M15 6v12"],
  done: ["Done", TICK],
  failed: ["Failed", "M7 7l10 10M17 7L7 17"],
  denied: ["Denied", `${RING}M7 7l10 10`],
  stopped: ["Stopped", "M7 7h10v10H7z"],
};
const TO_DO_MARKS = {
  pending: ["To do", RING],
  in_progress: ["In hand", "M5 12h14M13 6l6 6-6 6"],
  completed: ["Done", TICK],
};

/** What the browser has of one task's conversation. */
class Conversation {
  /** @type {Message[]} */
  messages = [];
  /** @type {Map<string, Entry>} */
  entries = new Map();
  /** @type {{before: number | null, follows: number, dropped_up_to: number | null}} */
  start = { before: null, follows: 0, dropped_up_to: null };
  /** @type {{seen?: object, run?: number, is_waiting?: boolean, is_at_work?: boolean, dropped?: number[], to_dos: ToDo[]}} */
  now = { to_dos: [] };
  problem = "";
  #wake = () => {};
  #isStale = false;

  /** @param {number} task */
  constructor(task) {
    this.task = task;
  }

  /** Keeps up to date until `ended`, but asks nothing while the tab is hidden or the task is over. @param {AbortSignal} ended */
  async follow(ended) {
    let asking = new AbortController();
    const interrupt = () => {
      asking.abort();
      this.#wake();
    };
    document.addEventListener("visibilitychange", interrupt, { signal: ended });
    ended.addEventListener("abort", interrupt);
    while (!ended.aborted) {
      asking = new AbortController();
      const ms = document.hidden ? null : await this.#look(asking.signal);
      if (ms) await pause(ms);
      else if (ms === null && (document.hidden || !this.#isStale)) {
        await new Promise((resolve) => (this.#wake = () => resolve(null)));
      }
    }
  }

  /** Looks again, since a task that was over may have been continued or forgotten. */
  noteChange() {
    this.#isStale = true;
    this.#wake();
  }

  /** Returns the part before what is shown, unless the conversation began afresh meanwhile. */
  async earlier() {
    const { start } = this;
    const part = await ask("transcript-earlier", { task: this.task, before: start.before });
    return start === this.start ? part : { entries: [] };
  }

  /** @param {{entries: Entry[], start?: Conversation["start"]}} part */
  add({ entries, start }) {
    this.start = start ?? this.start;
    for (const entry of entries) {
      if (entry.revision >= (this.entries.get(entry.id)?.revision ?? 0)) this.entries.set(entry.id, entry);
    }
  }

  /** Asks for news, and returns how long to pause, or null if none can come. @param {AbortSignal} signal */
  async #look(signal) {
    this.#isStale = false;
    try {
      const news = await ask("transcript", { task: this.task, seen: this.now.seen }, { signal });
      if (news.is_afresh) [this.messages, this.entries] = [[], new Map()];
      this.messages.push(...news.messages);
      this.add(news);
      [this.now, this.problem] = [news, ""];
      return news.pause === null ? null : news.pause * 1000;
    } catch (error) {
      if (signal.aborted) return 0;
      this.problem = /** @type {Error} */ (error).message;
      return error instanceof Refusal ? null : RETRY_MS;
    } finally {
      redraw();
    }
  }
}

/** Keeps a scrolling area at its end for as long as its reader leaves it there. */
class Place {
  isAtEnd = true;
  /** @type {Element | null} */
  #area = null;
  #top = 0;
  /** @type {number | null} */
  #fromEnd = null;

  /** @param {Element} node @param {AbortSignal} signal */
  attach(node, signal) {
    this.#area = node.closest(".scroller");
    if (!this.#area) return;
    const sizes = new ResizeObserver(() => this.settle());
    sizes.observe(this.#area);
    signal.addEventListener("abort", () => sizes.disconnect());
    this.#area.addEventListener("scroll", () => this.#notice(), { passive: true, signal });
  }

  /** Scrolls as is due, now that the area or what it holds may have changed. */
  settle() {
    const area = this.#area;
    if (!area) return;
    if (this.#fromEnd !== null) area.scrollTop = area.scrollHeight - this.#fromEnd;
    this.#fromEnd = null;
    this.#notice();
    if (this.isAtEnd) area.scrollTop = area.scrollHeight;
    this.#top = area.scrollTop;
  }

  /** Has the next drawing, which adds to the top, leave what is in view where it is. */
  holdFromEnd() {
    this.#fromEnd = this.#area && this.#area.scrollHeight - this.#area.scrollTop;
  }

  /** Only scrolling up leaves the end. The end's moving away does not. */
  #notice() {
    const { scrollTop, scrollHeight, clientHeight } = /** @type {Element} */ (this.#area);
    const isAtEnd = scrollHeight - scrollTop - clientHeight < NEAR_END_PX || (this.isAtEnd && scrollTop >= this.#top);
    if (isAtEnd !== this.isAtEnd) redraw();
    [this.isAtEnd, this.#top] = [isAtEnd, scrollTop];
  }
}

/** @param {{task: number}} props */
export const transcript = ({ task }) => live({ key: task, task });

const live = component((/** @type {{task: number}} */ { task }, ended) => {
  const [talk, place] = [new Conversation(task), new Place()];
  let known = query("task", { id: task }).value;
  talk.follow(ended);
  const showEarlier = async () => {
    const part = await talk.earlier();
    place.holdFromEnd();
    talk.add(part);
    redraw();
  };
  const toEnd = () => (place.isAtEnd = true);
  return () => {
    const { value } = query("task", { id: task });
    if (value !== known) talk.noteChange();
    known = value;
    const { now, messages, problem } = talk;
    return h(
      "div.transcript",
      {
        class: now.is_at_work && "at-work",
        mounted: (/** @type {Element} */ node) => place.attach(node, ended),
        updated: () => place.settle(),
      },
      now.to_dos.length && toDoList(now.to_dos),
      !messages.length && (problem ? h("p.empty", { role: "alert" }, problem) : h("p.empty.pending", "Loading…")),
      messages.slice(0, 1).map((each) => message(each)),
      talk.start.before !== null && button("button.earlier", "Show earlier", showEarlier),
      talk.start.dropped_up_to && h("p.gap", "This task is long, so the earliest part of its work was dropped."),
      rows(talk, place),
      now.is_at_work && !isBusy(talk) && h("p.activity", "Working…"),
      !place.isAtEnd && button("button.to-end", icon(DOWN), toEnd, { "aria-label": "Go to the latest" }),
    );
  };
});

/** Returns whether the agent is seen to be writing, or in a call. @param {Conversation} talk */
const isBusy = ({ entries, now }) => [...entries.values()].some((each) => stateOf(each, now) === "running");

/** Returns an entry's state. What a run left unfinished has stopped. @param {Entry} entry @param {Conversation["now"]} now */
function stateOf({ state, run }, now) {
  if (state !== "running") return state;
  if (run !== now.run) return "stopped";
  return now.is_waiting ? "waiting" : state;
}

/** Describes all that follows the request, with a subagent's neighbouring entries as one group. @param {Conversation} talk @param {Place} place */
function rows({ task, messages, entries, start, now }, place) {
  const shown = [...messages.slice(1), ...entries.values()].filter((each) => each.at > start.follows);
  /** @type {Part[]} */
  const parts = [];
  let group = { subagent: "", parts };
  for (const each of shown.sort((one, other) => one.at - other.at)) {
    const subagent = "id" in each ? each.subagent : "";
    if (subagent !== group.subagent) {
      group = { subagent, parts: subagent ? [] : parts };
      const title = h("p.who", subagent.startsWith("#") ? `Subagent ${subagent}` : `Subagent: ${subagent}`);
      if (subagent) parts.push(h("div.subagent", { key: each.at }, title, group.parts));
    }
    if (!("id" in each)) group.parts.push(message(each, now.dropped?.includes(messages.indexOf(each))));
    else if (each.kind === "remark") group.parts.push(h("p.remark", { key: each.id }, styled(each.spans)));
    else if (each.kind === "call" || each.kind === "step")
      group.parts.push(call({ key: each.id, task, entry: each, now, place }));
    else if (each.kind === "gap")
      group.parts.push(h("p.gap", { key: each.id }, "Some of the conversation is missing here."));
    else group.parts.push(words(each, stateOf(each, now)));
  }
  return parts;
}

/** @param {Message} message @param {boolean} [isDropped] Whether a Stop came before the agent had finished it. */
function message({ text, at, sender }, isDropped) {
  return h(
    "article",
    { key: at, class: sender ? "other" : "mine" },
    h("div.words", !sender && h("span.spoken", "You: "), text),
    h("footer", [isDropped && "Stopped before this was done", sender, when(at * 1000)].filter(Boolean).join(" · ")),
  );
}

/** @param {Entry} entry @param {string} state */
function words({ id, spans }, state) {
  return h("div.words.said", { key: id, class: state === "running" && "arriving" }, styled(spans));
}

/** A tool call, or a step of Ringback's own, on one line, which unfolds to its whole subject and its output. */
const call = component((/** @type {{task: number, entry: Entry, now: Conversation["now"], place: Place}} */ _) => {
  let isOpen = false;
  return ({ task, entry, now, place }) => {
    const state = stateOf(entry, now);
    const [label, picture] = STATES[state];
    const isOwn = entry.kind === "step";
    const toggle = () => {
      isOpen = !isOpen;
      place.isAtEnd = false; // Or a long output would open at its end.
    };
    return h(
      "div.call",
      { class: `is-${state}${isOwn ? " own" : ""}` },
      isOwn && h("p.who", "Ringback"),
      button(
        "button",
        [
          icon(picture),
          h("b", entry.tool),
          h("span.subject", !isOpen && entry.subject),
          h(state === "done" ? "span.spoken" : "span.state", label),
        ],
        toggle,
        { "aria-expanded": isOpen },
      ),
      isOpen && entry.subject && h("pre.given", entry.subject),
      isOpen && output(task, entry, state),
    );
  };
});

/** @param {number} task @param {Entry} entry @param {string} state */
function output(task, { page, id, has_output }, state) {
  if (!has_output) return h("p.quiet", ["running", "waiting"].includes(state) ? "No output yet." : "No output.");
  const { value, problem } = query("transcript-output", { task, page, id }, { isFixed: true });
  if (!value) return h("p.quiet", problem ?? "Loading…");
  return h("pre.output", { tabIndex: 0, role: "group", "aria-label": "Output" }, value.text);
}

/** @param {ToDo[]} items */
function toDoList(items) {
  const done = items.filter((each) => each.status === "completed").length;
  const item = (/** @type {ToDo} */ { text, status }) => {
    const [label, picture] = TO_DO_MARKS[status];
    return h("li", { class: `is-${status}` }, icon(picture), h("span.spoken", `${label}: `), h("span", text));
  };
  return h(
    "details.to-dos",
    h(
      "summary",
      h("b", `To-do ${done} of ${items.length}`),
      h("span.subject", items.find((each) => each.status === "in_progress")?.text),
      icon(DOWN),
    ),
    h("ul", { tabIndex: 0, "aria-label": "The agent's to-do list" }, items.map(item)),
  );
}
