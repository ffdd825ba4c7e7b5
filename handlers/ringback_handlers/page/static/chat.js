// The chat: its lines, where it is scrolled to, and which of them count as read.

import { isAttended, whenAttentionReturns } from "./attention.js";
import { composer } from "./composer.js";
import { onNewLines, pulse, query } from "./data.js";
import { draftFor, revise } from "./drafts.js";
import { attached } from "./files.js";
import { button, link, noProjects, styled, toast, when } from "./parts.js";
import { requestForm } from "./requests.js";
import { route } from "./router.js";
import { buttons, say } from "./saying.js";
import { ask, pause } from "./server.js";
import { component, h, redraw } from "./view.js";

/** @import { Choice, Line } from "./data.js" */
/** @typedef {{since: number, standing: string, buttons: Choice[]}} Standing */

const MARKED_AT_ONCE = 20;
const MOST_FOLLOWED = 20;
const LONGEST_TOAST = 160;
const NEAR_END_PX = 80;
const END = "end";
/** @type {Record<string, string>} */
const STANDINGS = { kept: "Kept", undone: "Undone" };

/** The line whose start is kept on the screen, or `END`, or null once the owner has scrolled away. @type {string | null} */
let anchor = END;
let [leftAt, isAtEnd] = [0, true];
/** @type {HTMLElement | null} */
let log = null;
/** The line that shows each request's form. It stays a form once answered, so that nothing jumps. @type {Map<string, string>} */
const forms = new Map();
/** @type {Record<string, Standing>} */
let standings = {};

/** Runs once after signing in, whichever screen is open. */
export async function startChat() {
  onNewLines(announce);
  whenAttentionReturns(markRead);
  addEventListener("hashchange", markRead);
  while (!pulse.isKnown) await pause(100);
  markRead();
}

export function chat() {
  const fresh = async () => (await say("/new", { is_tap: true })) && focusBox();
  const heading =
    pulse.focus &&
    h(
      "div.row.aim",
      h("span", `Your message goes to task ${pulse.focus}.`),
      button("button.plain", "Start a new task", fresh),
    );
  return h(
    "div.talk",
    pulse.isKnown ? conversation({}) : h("p.empty.pending", "Loading…"),
    composer({ to: {}, label: "Message", placeholder: "Say what to do", heading }),
  );
}

/** @returns {Line[]} */
const inOrder = () => [...pulse.lines.values()].sort((a, b) => (a.key < b.key ? -1 : 1));

const conversation = component((/** @type {{}} */ _, ended) => {
  const resizing = new ResizeObserver(place);
  const all = inOrder();
  const unread = all.find((line) => line.is_unread);
  if (unread || anchor) anchor = (unread ?? all.findLast((line) => !line.file))?.key ?? END;
  const mounted = (/** @type {HTMLElement} */ node) => {
    log = node;
    log.scrollTop = leftAt;
    for (const each of [node, ...node.children]) resizing.observe(each);
    node.addEventListener("scroll", noteScroll, { passive: true });
  };
  ended.onabort = () => {
    resizing.disconnect();
    log = null;
  };
  return () => {
    const lines = inOrder();
    follow(lines);
    return h(
      "div.log",
      h(
        "div.scroller",
        { role: "log", "aria-labelledby": "title", tabIndex: 0, mounted, updated: place },
        h("div.lines", lines.map(article)),
        !lines.length && welcome(),
      ),
      !isAtEnd && button("button.latest", "Latest ↓", () => (anchor = END)),
    );
  };
});

/** Notes which lines are requests, and asks how the tasks of the latest results now stand. @param {Line[]} lines */
function follow(lines) {
  for (const line of lines) if (line.is_request && line.approval) forms.set(line.approval, line.key);
  const results = lines.filter((line) => line.role === "result" || line.buttons.some(isMerge));
  const tasks = [...new Set(results.map((line) => line.task).reverse())].filter(Boolean).slice(0, MOST_FOLLOWED);
  if (tasks.length) standings = query("standings", { tasks }).value ?? standings;
}

/** @param {Line} line */
const textOf = (line) => line.body.map((span) => span.text).join("");

/** @param {Choice} choice */
const isMerge = (choice) => choice.says.startsWith("/merge ");

/** @param {Line} line */
function article(line) {
  const { key, task, approval } = line;
  if (approval && forms.get(approval) === key)
    return h("div.asked", { key, "data-key": key }, requestForm({ code: approval }));
  const reply = () => {
    revise(draftFor({}), { reply: { line: key, subject: approval ? `request ${approval}` : `task ${task}` } });
    focusBox();
  };
  // Or a screen reader would say each step of progress.
  const live = line.role === "progress" ? "off" : null;
  return h(
    "article",
    { key, "data-key": key, class: line.is_owners && "mine", "aria-live": live },
    h("span.spoken", line.is_owners ? "You: " : "Ringback: "),
    line.body.length > 0 && h("div.words", styled(line.body)),
    line.file && attached({ line: key, name: line.file }),
    line.role === "result" ? steps(line) : buttons(stillOffered(line), key),
    line.footer.length > 0 && !line.is_request && h("div.words.footnote", styled(line.footer)),
    h(
      "footer",
      when(line.at * 1000),
      task && link("a", `task/${task}`, `Task ${task}`),
      (task || approval) && !line.is_owners && button("button.plain", "Reply", reply),
    ),
  );
}

/** Returns a line's buttons, less Merge once its pull request is no longer ready. @param {Line} line */
function stillOffered(line) {
  return line.buttons.filter((each) => !isMerge(each) || standings[line.task ?? ""]?.buttons.some(isMerge));
}

/** Describes what can now be done with a result, which is nothing once its task has run again. @param {Line} line */
function steps(line) {
  const now = standings[line.task ?? ""];
  if (!now || line.at < now.since || !now.buttons.length) return null;
  const text = textOf(line);
  const isLong = text.length > 600 || text.split("\n").length > 12;
  return h(
    "div.steps",
    // Whoever scrolls down to the buttons still sees whether the check fails.
    isLong && h("p.recap", text.split("\n")[0]),
    STANDINGS[now.standing] && h("span.badge", STANDINGS[now.standing]),
    buttons(now.buttons, line.key),
  );
}

function welcome() {
  const [project] = pulse.projects;
  if (!project) return noProjects();
  return h(
    "div.empty",
    h("h2", "What would you like done?"),
    h("p", `Try “in ${project}, run the tests and fix what fails”, or send “help”.`),
  );
}

const focusBox = () => /** @type {HTMLElement | null} */ (document.querySelector(".composer textarea"))?.focus();

/** @param {string} key @returns {HTMLElement | null | undefined} */
const nodeOf = (key) => log?.querySelector(`[data-key="${key}"]`);

/** Scrolls as far down as leaves the start of the anchor on the screen. */
function place() {
  if (!log) return;
  const [before, wasAtEnd] = [log.scrollTop, isAtEnd];
  if (anchor) log.scrollTop = Math.min(log.scrollHeight, (nodeOf(anchor)?.offsetTop ?? Number.POSITIVE_INFINITY) - 8);
  [leftAt, isAtEnd] = [log.scrollTop, isNearEnd(log)];
  if (leftAt !== before || isAtEnd !== wasAtEnd) redraw(); // Which disarms the buttons that have moved.
  markRead();
}

function noteScroll() {
  if (!log || Math.abs(log.scrollTop - leftAt) < 1) return;
  const isAtVeryEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 2;
  anchor = isAtVeryEnd ? END : null;
  if (isAtEnd !== isNearEnd(log)) redraw();
  [leftAt, isAtEnd] = [log.scrollTop, isNearEnd(log)];
  markRead();
}

/** @param {Element} node */
const isNearEnd = (node) => node.scrollHeight - node.scrollTop - node.clientHeight < NEAR_END_PX;

/** Follows new lines down, or on another screen shows the latest that it has no place for. @param {Line[]} added */
function announce(added) {
  const lines = added.toSorted((a, b) => (a.key < b.key ? -1 : 1));
  const isFollowing = isAtEnd || !log || lines.some((line) => line.is_owners);
  // A file belongs with the result before it, which stays on the screen.
  if (isFollowing) anchor = lines.find((line) => !line.file)?.key ?? anchor ?? END;
  markRead();
  if (log || route().name === "phone") return;
  const isShown = (/** @type {Line} */ line) => line.is_owners || line.role || line.is_request || isOfOpenTask(line);
  const unseen = lines.findLast((line) => !isShown(line));
  const inBox = document.querySelector(".composer .trouble")?.textContent;
  if (unseen && !(inBox && inBox === textOf(unseen))) toast(preview(unseen));
}

/** @param {Line} line */
function preview(line) {
  const text = line.file ? `${line.file} is in the chat.` : textOf(line);
  const [first] = text.split("\n");
  const opening = first.length > LONGEST_TOAST ? `${first.slice(0, LONGEST_TOAST)}…` : first;
  return opening === text ? text : `${opening.replace(/:$/, "…")} More is in the chat.`;
}

/** @param {Line} line */
function isOfOpenTask(line) {
  const { name, subject } = route();
  return name === "task" && String(line.task) === subject;
}

/** @param {Line} line */
function isInView(line) {
  const [edges, frame] = [nodeOf(line.key)?.getBoundingClientRect(), log?.getBoundingClientRect()];
  return edges && frame && edges.bottom > frame.top && edges.top < frame.bottom;
}

/** Tells Ringback of the lines that someone has had before them, which then need no other channel. */
function markRead() {
  if (!isAttended() || pulse.isLost) return;
  const isRead = (/** @type {Line} */ line) => line.is_unread && (isInView(line) || isOfOpenTask(line));
  const read = [...pulse.lines.values()].filter(isRead).slice(0, MARKED_AT_ONCE);
  const mark = (/** @type {boolean} */ isUnread) => {
    for (const line of read) line.is_unread = isUnread;
  };
  if (!read.length) return;
  mark(false);
  redraw();
  ask("read", { lines: read.map((line) => line.key) }).then(markRead, () => mark(true));
}
