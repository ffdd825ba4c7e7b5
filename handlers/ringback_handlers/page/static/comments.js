// The owner's comments on a task's lines, which are gathered in the browser and sent as one follow-up.

import { button, toast } from "./parts.js";
import { act } from "./server.js";
import { h, redraw } from "./view.js";

/** @typedef {{path: string, isRemoved: boolean, number: number | null, code: string}} Place */
/** @typedef {Place & {text: string}} Comment */
/** @typedef {ReturnType<typeof commentsOn>} Comments */

const LONGEST_QUOTATION = 300;

/** A line whose code has changed is another line. @param {Place} one @param {Place | null} other */
const isSame = (one, other) =>
  one.number === other?.number &&
  one.isRemoved === other.isRemoved &&
  one.path === other.path &&
  one.code === other.code;

/** @param {Place} place */
const whereIs = ({ path, isRemoved, number }) =>
  `${path}, ${isRemoved ? "removed line" : "line"}${number ? ` ${number}` : ""}`;

/** Returns the comments on one task, which every key saves. @param {number} task @param {AbortSignal} ended */
export function commentsOn(task, ended) {
  const name = `ringback-draft:comments/${task}`;
  let all = load(name);
  let [editing, opener] = [/** @type {Place | null} */ (null), /** @type {HTMLElement | null} */ (null)];
  let [draft, isSending] = ["", false];
  const takeOtherTabs = () => {
    all = load(name);
    redraw();
  };
  addEventListener("storage", takeOtherTabs, { signal: ended });

  /** @param {Comment[]} comments */
  function save(comments) {
    all = comments;
    if (all.length) localStorage.setItem(name, JSON.stringify(all));
    else localStorage.removeItem(name);
  }

  /** @param {Place} place */
  const textAt = (place) => all.find((each) => isSame(each, place))?.text ?? "";

  return {
    all: () => all,
    textAt,
    isSending: () => isSending,
    /** Returns what is in the box, if that is open at this line. @param {Place} place */
    draftAt: (place) => (isSame(place, editing) ? draft : null),
    /** Opens the box at a line. @param {Place} place @param {HTMLElement} line Where the focus goes back to. */
    edit(place, line) {
      [editing, opener, draft] = [place, line, textAt(place)];
    },
    close() {
      editing = null;
      opener?.focus({ preventScroll: true });
    },
    /** Sets the comment on a line. A blank one is removed. @param {Place} place @param {string} text */
    write(place, text) {
      if (isSame(place, editing)) draft = text;
      const at = all.findIndex((each) => isSame(each, place));
      const written = text.trim() ? [{ ...place, text }] : [];
      save(at < 0 ? [...all, ...written] : [...all.slice(0, at), ...written, ...all.slice(at + 1)]);
    },
    async send() {
      const sent = all;
      [isSending, editing] = [true, null];
      try {
        const { words } = await act("send_followup", { task_id: task, message: message(sent) });
        save(load(name).filter((each) => !sent.some((other) => isSame(each, other) && each.text === other.text)));
        toast(words);
      } finally {
        isSending = false;
      }
    },
  };
}

/** @param {string} name @returns {Comment[]} */
function load(name) {
  try {
    return JSON.parse(localStorage.getItem(name) ?? "[]").filter((/** @type {Comment} */ each) => each.text.trim());
  } catch {
    return [];
  }
}

/** Returns the follow-up that names each line, quotes its code, and gives the comment. @param {Comment[]} comments */
function message(comments) {
  const inOrder = [...comments].sort((a, b) => a.path.localeCompare(b.path) || (a.number ?? 0) - (b.number ?? 0));
  const passages = inOrder.map((each) => {
    const letters = [...each.code];
    const code = letters.slice(0, LONGEST_QUOTATION).join("") + (letters.length > LONGEST_QUOTATION ? "…" : "");
    return `${whereIs(each)}:\n> ${code}\n\n${each.text.trim()}`;
  });
  return ["Act on my comments on your changes. Each follows the line of code that it is about.", ...passages].join(
    "\n\n",
  );
}

/** Describes what goes under a line: the box for a comment, the comment, or nothing. @param {Comments} comments @param {Place} place */
export function commentUnder(comments, place) {
  const [draft, text] = [comments.draftAt(place), comments.textAt(place)];
  const key = `${place.isRemoved} ${place.number}`;
  if (draft === null) {
    const edit = (/** @type {MouseEvent} */ event) => {
      const line = /** @type {Element} */ (event.target).closest(".comment")?.previousElementSibling;
      comments.edit(place, /** @type {HTMLElement} */ (line));
    };
    const label = { "aria-label": `Edit the comment on ${whereIs(place)}` };
    return (
      text && h("div.comment", { key }, h("div.row", h("p.words", text), button("button.plain", "Edit", edit, label)))
    );
  }
  const discard = () => {
    comments.write(place, "");
    comments.close();
  };
  const box = h("textarea", {
    value: draft,
    "aria-label": `Comment on ${whereIs(place)}`,
    placeholder: "What should change here?",
    mounted: keepInView,
    oninput: (/** @type {Event} */ event) =>
      comments.write(place, /** @type {HTMLTextAreaElement} */ (event.target).value),
    onkeydown: (/** @type {KeyboardEvent} */ event) => {
      if (event.key === "Escape" || (event.key === "Enter" && (event.ctrlKey || event.metaKey))) comments.close();
    },
  });
  const choices = [button("button", "Discard", discard), button("button.primary", "Done", comments.close)];
  return h("div.comment", { key }, box, h("div.buttons", choices));
}

/** Focuses a comment's box, and keeps it and its buttons in view as a keyboard opens. @param {HTMLElement} box */
function keepInView(box) {
  box.focus();
  const sizes = new ResizeObserver(() => {
    if (!box.isConnected) sizes.disconnect();
    else if (document.activeElement === box) box.parentElement?.scrollIntoView({ block: "nearest" });
  });
  sizes.observe(box);
  sizes.observe(box.closest(".scroller") ?? box);
}

/** Describes all the comments, even on lines that have since changed, and the button that sends them. @param {Comments} comments */
export function commentBar(comments) {
  const { length } = comments.all();
  const item = (/** @type {Comment} */ each) =>
    h(
      "li.row",
      h("div", h("p.quiet", whereIs(each)), h("p.words", each.text)),
      button("button.plain", "Remove", () => comments.write(each, ""), {
        "aria-label": `Remove the comment on ${whereIs(each)}`,
      }),
    );
  return (
    length &&
    h(
      "div.comments",
      h("details", h("summary", length === 1 ? "1 comment" : `${length} comments`), h("ul", comments.all().map(item))),
      button("button.primary", "Send back", comments.send, { disabled: comments.isSending() }),
    )
  );
}
