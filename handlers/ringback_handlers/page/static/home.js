// The first screen: what needs the owner, and what is under way.

import { card } from "./cards.js";
import { pulse, query } from "./data.js";
import { installationHint } from "./install.js";
import { button, link, loaded, noProjects, scroller, section } from "./parts.js";
import { requestForms } from "./requests.js";
import { askOnce } from "./server.js";
import { h } from "./view.js";

/** @import { Outline } from "./cards.js" */
/** @typedef {{results: Outline[], has_more: boolean, running: Outline[], recent: Outline[]}} Overview */

export function home() {
  const trouble = pulse.trouble.map((words) => link("a.finding.failed", "health", words));
  return scroller("home", trouble, requestForms({}), loaded(query("home"), lists));
}

/** @param {Overview} overview */
function lists({ results, has_more, running, recent }) {
  const isQuiet = !(results.length || running.length || pulse.approvals.length);
  return [
    isQuiet && pulse.isKnown && welcome(recent.length > 0),
    section(
      "Results to decide on",
      results.map(result),
      has_more && link("a.button", "tasks?show=undecided", "See the rest"),
    ),
    section(
      "Running",
      running.map((task) => card(task)),
    ),
    section(
      "Lately",
      recent.map((task) => card(task)),
    ),
    installationHint(),
  ];
}

/** @param {Outline} task */
function result(task) {
  const clear = () => askOnce("clear", { task: task.id, run: task.run });
  return card(task, button("button.plain", "Clear", clear, { "aria-label": `Clear task ${task.id} from Home` }));
}

/** @param {boolean} hasTasks */
function welcome(hasTasks) {
  if (!pulse.projects.length) return noProjects();
  return h(
    "div.empty",
    { class: hasTasks && "brief" },
    h("h2", hasTasks ? "Nothing needs you" : "What would you like done?"),
    link("a.button.primary", "start", "Start a task"),
  );
}
