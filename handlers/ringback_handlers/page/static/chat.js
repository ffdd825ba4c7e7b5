// The chat. The Requests screen is the same list, with only the lines that are about requests.

import { isAttended, whenAttentionReturns } from "./attention.js";
import { button, element, find, following, link, refill, styled, toast, when } from "./dom.js";
import { attached } from "./files.js";
import { buttons, guardingTaps, say } from "./saying.js";
import { ask } from "./server.js";

const MARKED_AT_ONCE = 20;
const LONGEST_TOAST = 160;

const lines = new Map();
const scroller = find("#chat .scroller");
const box = find("#composer textarea");
let state = { approvals: [], projects: null, focus: null };
let screen = "";
let shownTask = null;
let repliedTo = null;
let number = 0;
/** Those that have waited since the screen opened, so that an answered one does not jump away. */
let requests = new Set();

export const latest = () => number;

export function start() {
  box.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    box.form.requestSubmit();
  };
  box.form.onsubmit = async (event) => {
    event.preventDefault();
    if (box.readOnly || !box.value.trim()) return;
    box.readOnly = true;
    if (await say(box.value, { line: repliedTo?.key })) {
      box.value = "";
      replyTo(null);
    }
    box.readOnly = false;
    scroller.scrollTop = scroller.scrollHeight;
  };
  find("#focus button").onclick = () => (repliedTo ? replyTo(null) : say("/new", { is_tap: true }).then(() => box.focus()));
  whenAttentionReturns(markRead);
  scroller.onscroll = markRead;
}

export function show(name, subject) {
  screen = name;
  shownTask = name === "task" ? Number(subject) : null;
  requests = new Set();
  repliedTo = null;
  guardingTaps(() => {
    arrange();
    scroller.scrollTop = scroller.scrollHeight;
  });
  markRead();
}

export function update(pulse) {
  const isFirst = state.projects === null;
  if (!isFirst && pulse.edition !== state.edition) return location.reload();
  state = pulse;
  const news = pulse.lines.filter((line) => !lines.has(line.key) && !line.is_owners);
  guardingTaps(() =>
    following(scroller, () => {
      pulse.lines.forEach(put);
      arrange();
    }),
  );
  const unseen = news.findLast((line) => !isInView(line));
  if (unseen && !isFirst && screen !== "phone") toast(preview(unseen));
  markRead();
}

function put(line) {
  number = Math.max(number, line.number);
  line.node = lines.get(line.key)?.node ?? element("article");
  if (lines.has(line.key)) {
    line.node.ariaLive = line.approval ? null : "off"; // Or a screen reader would say each step of progress.
  } else {
    const later = [...find("#lines").children].find((each) => each.dataset.key > line.key);
    find("#lines").insertBefore(line.node, later ?? null).dataset.key = line.key;
  }
  lines.set(line.key, line);
  line.node.className = line.is_owners ? "mine" : line.approval && line.buttons.length ? "request" : "";
  refill(line.node, [
    element("span.spoken", line.is_owners ? "You: " : "Ringback: "),
    element("div.words", styled(line.body)),
    line.file && attached(line, (change) => guardingTaps(() => following(scroller, change))),
    buttons(line.buttons, line.key),
    line.footer.length > 0 && element("div.words.footnote", styled(line.footer)),
    element(
      "footer",
      when(line.at * 1000),
      line.task && link("a", `task/${line.task}`, `Task ${line.task}`),
      (line.task || line.approval) && button("button.plain", "Reply", () => replyTo(line)),
    ),
  ]);
}

function replyTo(line) {
  repliedTo = line;
  guardingTaps(arrange);
  box.focus();
}

function isListed(line) {
  return screen === "chat" || (screen === "requests" && requests.has(line.approval));
}

function isInView({ node }) {
  const [edges, frame] = [node.getBoundingClientRect(), scroller.getBoundingClientRect()];
  return edges.height > 0 && edges.bottom > frame.top && edges.top < frame.bottom;
}

function arrange() {
  state.approvals.forEach((code) => requests.add(code));
  const all = [...lines.values()];
  for (const line of all) line.node.hidden = !isListed(line);
  find("#waiting").textContent = state.approvals.length || "";
  find("#no-lines").hidden = all.some(isListed) || state.projects === null;
  if (!all.some(isListed) && state.projects) refill(find("#no-lines"), welcome());
  describeComposer();
}

function describeComposer() {
  const subject = repliedTo?.approval ? `request ${repliedTo.approval}` : `task ${repliedTo?.task ?? state.focus}`;
  find("#focus").hidden = !repliedTo && !(screen === "chat" && state.focus);
  find("#focus span").textContent = `${repliedTo ? "Replying" : "Your message goes"} to ${subject}.`;
  find("#focus button").textContent = repliedTo ? "Cancel" : "Start a new task";
  // There, words with no request to answer would go to an agent.
  find("#composer .field").hidden = screen === "requests" && !repliedTo;
  find("#how-to-reply").hidden = !(screen === "requests" && !repliedTo && state.approvals.length);
  box.placeholder = repliedTo ? "Your reply" : "Say what you want done";
}

function markRead() {
  const unread = () => [...lines.values()].filter((line) => line.is_unread);
  const isRead = (line) => isInView(line) || (shownTask && line.task === shownTask);
  const read = isAttended() ? unread().filter(isRead).slice(0, MARKED_AT_ONCE) : [];
  const mark = (is_unread) => read.forEach((line) => (line.is_unread = is_unread));
  mark(false);
  find("#unread").textContent = unread().length || "";
  if (read.length) ask("read", { lines: read.map((line) => line.key) }).then(markRead, () => mark(true));
}

function welcome() {
  if (screen === "requests") return [element("p", "Nothing is waiting for you.")];
  if (!state.projects.length) {
    return [element("p", "First add a project, on your computer:"), element("pre", "ringback project.add PATH")];
  }
  return [
    element("h2", "What would you like done?"),
    element("p", `Try “in ${state.projects[0]}, run the tests and fix what fails”, or send “help”.`),
  ];
}

function preview(line) {
  const text = line.file ? `${line.file} is in the chat.` : line.body.map((span) => span.text).join("");
  const opening = text.split("\n")[0].slice(0, LONGEST_TOAST);
  return opening === text ? text : `${opening.replace(/:$/, "…")} More is in the chat.`;
}
