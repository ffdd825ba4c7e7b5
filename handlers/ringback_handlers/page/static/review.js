// A task's check, proof and changed files. A report draws the same elements, in reports/files.py.

import { commentBar, commentsOn } from "./comments.js";
import { query } from "./data.js";
import { fileBody, steady } from "./diff.js";
import { button, section } from "./parts.js";
import { component, h, redraw } from "./view.js";

/** @import { Comments } from "./comments.js" */
/** @import { ChangedFile } from "./diff.js" */
/** @import { Child } from "./view.js" */
/** @typedef {{unfolded: Map<string, boolean>, drawn: number}} Reading Which files the owner has opened, and how many are listed. */

const FIRST_DRAWN = 30;
const THEN_DRAWN = 200;

/** @param {{task: number}} props */
export function checkReport({ task }) {
  const check = query("check-report", { task }).value;
  if (!check) return h("div");
  /** @param {{name: string, output: string, starts_open: boolean}} failure */
  const failure = ({ name, output, starts_open }) => folded(h("b", name), output, starts_open);
  const label = h("span", check.output_label, " ", h("code", check.command));
  const results =
    check.result &&
    h(
      "div.check",
      h("p", { class: check.result }, check.outcome),
      check.failures.map(failure),
      check.unnamed && h("p.quiet", check.unnamed),
      check.output && folded(label, check.output, check.output_starts_open),
    );
  const proof = check.proof_details.map((/** @type {string} */ line) => h("li.words", line));
  return h("div", section("Check", results), section("Proof", proof.length && h("ul.card.proof", proof)));
}

/** Describes a heading that unfolds to some output, if there is any. @param {Child} heading @param {string} output @param {boolean} open */
function folded(heading, output, open) {
  if (!output) return h("div.check-head", heading);
  return h("details", { open }, h("summary.check-head", heading), h("pre", output));
}

/** @param {{task: number, reading: Reading}} props */
export const review = (props) => fileList({ key: props.task, ...props });

const fileList = component((/** @type {{task: number, reading: Reading}} */ { task, reading }, ended) => {
  const comments = commentsOn(task, ended);
  const { unfolded } = reading;
  const held = steady();
  let wanted = reading.drawn || FIRST_DRAWN;

  // The list draws more of itself as its end comes near, so that a long one opens as fast as any.
  const nearEnd = new IntersectionObserver((seen) => seen.some((each) => each.isIntersecting) && drawMore());
  ended.addEventListener("abort", () => nearEnd.disconnect());
  const drawMore = () => {
    wanted += THEN_DRAWN;
    reading.drawn = wanted;
    redraw();
  };

  return () => {
    const { value: diff, problem } = query("review", { task });
    if (!diff) return problem ? h("p.alarm", { role: "alert" }, problem) : h("div");
    /** @type {[number, ChangedFile][]} */
    const files = [];
    let trouble = "";
    for (const [page, version] of /** @type {string[]} */ (diff.pages).entries()) {
      if (files.length >= wanted) break;
      const answer = page ? held(page, query("review-files", { task, page, version }, { isFixed: true })) : null;
      const listed = answer ? answer.value?.files : diff.first;
      trouble = answer?.problem ?? "";
      if (!listed) break;
      for (const file of listed) files.push([page, file]);
    }
    const drawn = files.slice(0, wanted);
    const left = diff.files - drawn.length;
    const more =
      left > 0 &&
      button("button.diff-more", trouble || `Show more (${count(left, "file")} left)`, drawMore, {
        key: drawn.length,
        mounted: (/** @type {Element} */ node) => {
          nearEnd.disconnect();
          if (drawn.length === wanted) nearEnd.observe(node);
        },
      });
    const rows = drawn.map(([page, file]) => changedFile(task, page, file, unfolded, comments));
    const parts = section(
      diff.is_so_far ? "Changes so far" : "Changes",
      diff.files && h("p.diff-totals", count(diff.files, "file"), counts(diff)),
      diff.notes.map((/** @type {string} */ note) => h("p.diff-note", note)),
      diff.files && h("div.diff", rows, more),
      diff.files && !comments.all().length && h("p.quiet", "To comment on a line, tap it."),
      commentBar(comments),
    );
    return parts || h("div");
  };
});

/**
 * Describes a file's heading and notes, which unfold to its lines or pictures if it has any.
 * @param {number} task @param {number} page @param {ChangedFile} file
 * @param {Map<string, boolean>} unfolded @param {Comments} comments
 */
function changedFile(task, page, file, unfolded, comments) {
  const nameAt = file.path.lastIndexOf("/") + 1;
  const written = comments.all().filter((each) => each.path === file.path).length;
  const heading = [
    h("span.diff-path", file.path.slice(0, nameAt), h("b", file.path.slice(nameAt))),
    counts(file),
    h(
      "span.diff-about",
      file.labels.map((label) => h("span.diff-label", { class: `is-${label}` }, label)),
      written && h("span.diff-label.is-comments", count(written, "comment")),
      file.old_path && h("span.diff-was", `from ${file.old_path}`),
      file.notes.map((note) => h("span.diff-remark", note)),
    ),
  ];
  if (!file.version) return h("div.diff-file", { key: file.id }, h("div.diff-head", heading));
  const open = unfolded.get(file.id) ?? file.starts_open;
  const ontoggle = (/** @type {Event} */ event) => {
    const details = /** @type {HTMLDetailsElement} */ (event.target);
    unfolded.set(file.id, details.open);
    if (!details.open) details.scrollIntoView({ block: "nearest" });
  };
  return h(
    "details.diff-file",
    { key: file.id, open, ontoggle },
    h("summary.diff-head", heading),
    open && fileBody({ task, page, file, comments }),
  );
}

/** @param {{added: number | null, removed: number | null}} lines */
function counts({ added, removed }) {
  return h(
    "span.diff-counts",
    added && h("span.is-added", `+${added.toLocaleString("en")}`),
    added && removed && " ",
    removed && h("span.is-removed", `−${removed.toLocaleString("en")}`),
  );
}

/** @param {number} number @param {string} noun */
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
