// Starts a task, or takes over a session from the owner's desk.

import { composer } from "./composer.js";
import { pulse, query } from "./data.js";
import { button, loaded, noProjects, scroller, section, when } from "./parts.js";
import { go } from "./router.js";
import { act, ask } from "./server.js";
import { component, h, redraw } from "./view.js";

/** @typedef {{name: string, agent: string, agents: string[]}} Project */
/** @typedef {{id: string, agent: string, project: string, summary: string, state: string, updated_at: number, machine: string | null}} Session */

const LAST_PROJECT = "ringback-draft:project";

const chosen = { agent: "", model: "", plan: false };

export const start = () => scroller("start", loaded(query("choices"), form));

/** @param {{projects: Project[], models: Record<string, string[]>}} choices */
function form({ projects, models }) {
  const project = projects.find(({ name }) => name === localStorage.getItem(LAST_PROJECT)) ?? projects[0];
  if (!project) return noProjects();
  const agent = project.agents.includes(chosen.agent) ? chosen.agent : project.agent;
  const onSent = (/** @type {{task?: number}} */ { task }) => {
    Object.assign(chosen, { model: "", plan: false });
    go(task ? `task/${task}` : "home", { replaces: true });
  };
  const to = { start: { project: project.name, agent, model: chosen.model.trim() || undefined, plan: chosen.plan } };
  return [
    h(
      "div.choices",
      choice(
        "Project",
        project.name,
        projects.map(({ name }) => name),
        (name) => localStorage.setItem(LAST_PROJECT, name),
      ),
      choice("Agent", agent, project.agents, (name) => Object.assign(chosen, { agent: name, model: "" })),
      modelBox(models[agent] ?? []),
    ),
    h(
      "label.tick",
      h("input", { type: "checkbox", checked: chosen.plan, onchange: () => (chosen.plan = !chosen.plan) }),
      h("span", "Plan first", h("small.quiet", "It changes nothing until you approve its plan.")),
    ),
    h(
      "div.roomy",
      composer({ to, label: "What to do", placeholder: "Say what you want done", action: "Start", onSent }),
    ),
    desk({}),
  ];
}

/** @param {string} label @param {string} value @param {string[]} options @param {(value: string) => unknown} choose */
function choice(label, value, options, choose) {
  const onchange = (/** @type {{target: HTMLSelectElement}} */ { target }) => choose(target.value);
  const id = label.toLowerCase();
  return h(
    "div",
    h("label", { for: id }, label),
    h(
      "select",
      { id, value, onchange },
      options.map((name) => h("option", name)),
    ),
  );
}

/** @param {string[]} suggestions */
function modelBox(suggestions) {
  const oninput = (/** @type {{target: HTMLInputElement}} */ { target }) => (chosen.model = target.value);
  const mounted = (/** @type {Element} */ box) => box.setAttribute("list", "models");
  const plain = { autocapitalize: "off", autocomplete: "off", spellcheck: false };
  return h(
    "div",
    h("label", { for: "model" }, "Model"),
    h("input", { id: "model", placeholder: "Default", value: chosen.model, oninput, mounted, ...plain }),
    h(
      "datalist",
      { id: "models" },
      suggestions.map((value) => h("option", { value })),
    ),
  );
}

const desk = component((/** @type {{}} */ _, ended) => {
  /** @type {{value?: {sessions: Session[], silent: string[]}, problem?: string}} */
  const found = {};
  ask("sessions", {}, { signal: ended })
    .then(
      (value) => (found.value = value),
      (error) => (found.problem = error.message),
    )
    .finally(redraw);
  const list = (/** @type {{sessions: Session[], silent: string[]}} */ { sessions, silent }) => [
    sessions.map((session) => sessionCard({ key: session.id, session })),
    !(sessions.length || silent.length) &&
      h("p.quiet", "Your recent Claude Code and Codex sessions appear here, to be carried on."),
    silent.map((name) => h("p.quiet", `${name} did not answer, so its sessions are not here.`)),
  ];
  return () => section("Or take over from your desk", loaded(found, list));
});

const sessionCard = component((/** @type {{session: Session}} */ _) => {
  let [isOpen, isTaking, message] = [false, false, ""];
  return ({ session }) => {
    const onsubmit = async (/** @type {Event} */ event) => {
      event.preventDefault();
      if (isTaking) return;
      isTaking = true;
      await act("take_session", { session: session.id, message }).finally(() => (isTaking = false));
      go("home", { replaces: true });
    };
    const oninput = (/** @type {{target: HTMLTextAreaElement}} */ { target }) => (message = target.value);
    const mounted = (/** @type {HTMLElement} */ box) => box.focus();
    const box = {
      rows: 1,
      "aria-label": "What to do next",
      placeholder: "What next? Or leave it to finish",
      value: message,
      oninput,
      mounted,
    };
    return h(
      "div.card.task",
      h("p.request", session.summary),
      h(
        "div.row",
        h(
          "p.quiet",
          [session.project, session.machine, session.agent, when(session.updated_at * 1000), session.state]
            .filter(Boolean)
            .join(" · "),
        ),
        !isOpen && button("button.plain", "Take over", () => (isOpen = true), { disabled: pulse.isLost }),
      ),
      isOpen &&
        h(
          "form.field",
          { onsubmit },
          h("textarea", box),
          h("button.primary", { "aria-busy": isTaking || null }, "Take over"),
        ),
    );
  };
});
