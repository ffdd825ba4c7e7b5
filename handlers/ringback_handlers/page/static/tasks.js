// Every task, latest first, with a search and filters. They are in the address, so Back keeps them.

import { card } from "./cards.js";
import { pulse, query } from "./data.js";
import { button, link, loaded, scroller } from "./parts.js";
import { go, route } from "./router.js";
import { h, redraw } from "./view.js";

/** @import { Outline } from "./cards.js" */
/** @typedef {{tasks: Outline[], next?: number, is_cut?: boolean}} Found */
/** @typedef {{words: string, show: string, project: string}} Filter */

const SHOWN = { All: "", Running: "running", "To decide": "undecided", Done: "done", Stopped: "stopped" };
const TYPING_MS = 200;
const LONGEST = 200;

/** How many pages of each list have been asked for. @type {Map<string, number>} */
const depths = new Map();
/** What is in the search box, until it goes into the address. @type {{words: string, timer: number} | null} */
let typing = null;

export function tasks() {
  const { given } = route();
  const show = Object.values(SHOWN).find((each) => each === given.get("show")) ?? "";
  const text = (/** @type {string} */ name) => (given.get(name) ?? "").slice(0, LONGEST);
  const filter = { words: text("words"), show, project: text("project") };
  return h(
    "div.headed",
    filters(filter),
    scroller(
      addressOf(filter),
      loaded(query("tasks", filter), (first) => list(filter, first)),
    ),
  );
}

/** @param {Filter} filter */
function addressOf(filter) {
  const search = new URLSearchParams(Object.entries(filter).filter(([, value]) => value));
  return search.size ? `tasks?${search}` : "tasks";
}

/** @param {Filter} filter */
function filters(filter) {
  const change = (/** @type {Partial<Filter>} */ changes) => {
    clearTimeout(typing?.timer);
    if (route().name === "tasks")
      go(addressOf({ ...filter, words: typing?.words ?? filter.words, ...changes }), { replaces: true });
    typing = null;
    redraw();
  };
  const oninput = (/** @type {{target: HTMLInputElement}} */ { target }) => {
    clearTimeout(typing?.timer);
    typing = { words: target.value, timer: setTimeout(change, TYPING_MS, {}) };
  };
  const onchange = (/** @type {{target: HTMLSelectElement}} */ { target }) => change({ project: target.value });
  const projects = [...new Set([...pulse.projects, filter.project])].filter(Boolean).map((name) => h("option", name));
  const chips = Object.entries(SHOWN).map(([label, show]) =>
    h(
      "label.chip",
      h("input", { type: "radio", name: "show", checked: show === filter.show, onchange: () => change({ show }) }),
      label,
    ),
  );
  const search = { type: "search", "aria-label": "Search tasks", placeholder: "Search", maxLength: LONGEST };
  return h(
    "search.filters",
    h(
      "div.field",
      h("input", { ...search, value: typing?.words ?? filter.words, oninput }),
      projects.length > 1 &&
        h(
          "select",
          { "aria-label": "Project", value: filter.project, onchange },
          h("option", { value: "" }, "All projects"),
          projects,
        ),
    ),
    h("div.chips", { role: "radiogroup", "aria-label": "Show" }, chips),
  );
}

/** @param {Filter} filter @param {Found} first */
function list(filter, first) {
  const address = addressOf(filter);
  const depth = depths.get(address) ?? 1;
  const pages = [first];
  let { next } = first;
  while (next && pages.length < depth) {
    const { value = { tasks: [] } } = query("tasks", { ...filter, before: next });
    pages.push(value);
    next = value.next;
  }
  const found = new Map(pages.flatMap((page) => page.tasks).map((task) => [task.id, task]));
  if (found.size || next) {
    const older = () => depths.set(address, depth + 1);
    const label = found.size ? "Older tasks" : "None of the latest fit. Look further back";
    return [
      [...found.values()].map((task) => card(task)),
      next && button("button", label, older),
      first.is_cut && h("p.quiet", "There are more. Add a word to narrow them."),
    ];
  }
  return h(
    "p.empty",
    address === "tasks" ? ["There are no tasks yet. ", link("a", "start", "Start one"), "."] : "No task fits that.",
  );
}
