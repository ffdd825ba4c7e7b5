// Signs in, and draws the frame around the screen that the address names.

import { pulse, stayLive } from "./data.js";
import { door, enter } from "./door.js";
import { button, icon, link, scroller, toast, toasted, unloaded } from "./parts.js";
import { route } from "./router.js";
import { hasKey, Problem } from "./server.js";
import { h, mount, redraw } from "./view.js";

/** @import { Child } from "./view.js" */
/**
 * @typedef {object} Screen
 * @property {string} title
 * @property {() => Promise<() => Child>} load
 * @property {string} [tab] The tab that it belongs to, if it has none of its own.
 * @property {RegExp} [subject] What must follow its name in the address.
 */

/** Each is loaded when first needed, since a new AWS account answers only ten requests at once. @type {Record<string, Screen>} */
const SCREENS = {
  home: { title: "Home", load: async () => (await import("./home.js")).home },
  tasks: { title: "Tasks", load: async () => (await import("./tasks.js")).tasks },
  task: { title: "Task", tab: "tasks", subject: /^[1-9]\d{0,8}$/, load: async () => (await import("./task.js")).task },
  start: { title: "New task", tab: "home", load: async () => (await import("./start.js")).start },
  chat: { title: "Chat", load: async () => (await import("./chat.js")).chat },
  calls: { title: "Calls", load: async () => (await import("./calls.js")).calls },
  call: { title: "Call", tab: "calls", subject: /^[\w-]{1,64}$/, load: async () => (await import("./calls.js")).call },
  phone: { title: "Practice phone", tab: "calls", load: async () => (await import("./phone.js")).phone },
  spend: { title: "Spend", load: async () => (await import("./spend.js")).spend },
  health: { title: "Health", load: async () => (await import("./health.js")).health },
  settings: { title: "Settings", load: async () => (await import("./settings.js")).settings },
};

const NOWHERE = {
  title: "Not found",
  load: async () => () =>
    scroller("nowhere", h("p.empty", "There is nothing at this address. ", link("a", "home", "Go to Home"), ".")),
};

const TABS = {
  home: "M4 11l8-7 8 7v9h-5v-6H9v6H4z",
  tasks: "M4 7l2 2 3-4M4 17l2 2 3-4M13 7h7M13 17h7",
  chat: "M4 5h16v11H10l-4 4v-4H4z",
  calls: "M5 4h4l1 5-2 1c1 3 3 5 6 6l1-2 5 1v4l-2 1C10 20 4 14 4 6z",
  spend: "M6 19v-6M12 19V5M18 19V9",
  health: "M3 12h4l3-7 4 14 3-7h4",
  settings: "M4 7h9M17 7h3M15 5v4M4 17h3M11 17h9M9 15v4",
};
/** A phone has no room for these tabs, and reaches them from Settings. */
const WIDE_TABS = ["calls", "spend", "health"];

/** @type {Map<Screen, () => Child>} */
const views = new Map();

/** @returns {Screen} */
function screenAt({ name, subject } = route()) {
  const screen = Object.hasOwn(SCREENS, name) ? SCREENS[name] : undefined;
  return screen && (screen.subject ?? /^$/).test(subject) ? screen : NOWHERE;
}

/** @param {Screen} screen */
async function load(screen) {
  if (views.has(screen)) return;
  views.set(screen, unloaded);
  views.set(screen, await screen.load().catch(() => unfetched));
  redraw();
}

const unfetched = () =>
  h(
    "div.empty",
    h("p", "This screen could not be fetched."),
    button("button", "Try again", () => location.reload()),
  );

function frame() {
  const { name, subject } = route();
  const screen = screenAt();
  const title = screen === SCREENS.task ? `Task ${subject}` : screen.title;
  document.title = `${pulse.approvals.length ? `(${pulse.approvals.length}) ` : ""}Ringback`;
  load(screen);
  return h(
    "div.app",
    h(
      "header",
      screen.tab ? back(screen.tab) : h("img", { src: "page/icon.svg", alt: "", width: 28, height: 28 }),
      h("h1", { id: "title", tabIndex: -1 }, title),
      h("span.alarm", { role: "status" }, pulse.isLost && "Reconnecting…"),
      name !== "start" && link("a.button.new", "start", icon("M12 5v14M5 12h14"), "New task"),
    ),
    h(
      "nav",
      { "aria-label": "Screens" },
      Object.entries(TABS).map(([each, d]) => tab(each, d, screen.tab ?? name)),
    ),
    h("main", h("div.screen", { key: name }, views.get(screen)?.()), h("p.toast", { role: "status" }, toasted.text)),
  );
}

/** Describes the way back, for an installed app has no browser's button. @param {string} parent */
function back(parent) {
  const onclick = (/** @type {Event} */ event) => {
    if (history.state?.isFirst) return;
    event.preventDefault();
    history.back();
  };
  return h("a.button.icon", { href: `#${parent}`, "aria-label": "Back", onclick }, icon("M15 5l-7 7 7 7"));
}

/** @param {string} name @param {string} d @param {string} current */
function tab(name, d, current) {
  const unread = () => [...pulse.lines.values()].filter((line) => line.is_unread).length;
  const count = name === "home" ? pulse.approvals.length : name === "chat" && unread();
  const props = {
    href: `#${name}`,
    "aria-current": name === current ? "page" : null,
    class: WIDE_TABS.includes(name) && "wide",
  };
  return h("a", props, icon(d), SCREENS[name].title, " ", count && h("b", count));
}

/**
 * Leaves the focus in a text box as a button is pressed.
 * Bars that made way for a phone's keyboard would otherwise come back, and move the button before its click.
 * @param {MouseEvent} event
 */
function keepKeyboard(event) {
  const isWriting = document.activeElement?.matches("input, textarea");
  if (isWriting && /** @type {Element} */ (event.target).closest("button")) event.preventDefault();
}

addEventListener("mousedown", keepKeyboard);
document.documentElement.dataset.theme = localStorage.theme ?? "";
addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof Problem)) return;
  event.preventDefault();
  toast(event.reason.message);
});
const problem = await enter();
mount(/** @type {Element} */ (document.getElementById("root")), hasKey() ? frame : door);
if (hasKey()) {
  addEventListener("hashchange", () => {
    toast("");
    document.getElementById("title")?.focus();
  });
  history.replaceState({ isFirst: true }, "");
  toast(problem);
  stayLive();
  await screenAt().load();
  (await import("./chat.js")).startChat();
  (await import("./install.js")).startApp();
  for (const screen of Object.values(SCREENS)) await load(screen);
}
