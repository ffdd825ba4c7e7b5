// One changed file's lines or pictures, fetched when it is unfolded.

import { commentUnder } from "./comments.js";
import { query } from "./data.js";
import { button } from "./parts.js";
import { component, h } from "./view.js";

/** @import { Comments, Place } from "./comments.js" */
/**
 * @typedef {object} ChangedFile
 * @property {string} id
 * @property {string} path
 * @property {string} old_path
 * @property {string[]} labels
 * @property {string[]} notes
 * @property {number | null} added
 * @property {number | null} removed
 * @property {string} version It changes with the lines or pictures, and is empty if there are none.
 * @property {boolean} starts_open
 *
 * @typedef {{kind: string, old: number | null, new: number | null, tokens: [string, string][]}} Row
 * @typedef {{label: string, type: string, base64: string}} Picture
 * @typedef {{value?: any, problem?: string}} Answer
 */

/** @type {Record<string, string>} */
const SIGNS = { added: "+", removed: "−" };
// Never SVG, which would run its scripts as this site if it were opened in a tab.
const PICTURES = new Set(["image/png", "image/jpeg", "image/gif", "image/webp"]);

/** Returns a function that gives a slot's last answer until its next has come, so that nothing jumps. */
export function steady() {
  const last = new Map();
  return (/** @type {number} */ slot, /** @type {Answer} */ { value, problem }) => {
    if (value !== undefined) last.set(slot, value);
    return { value: last.get(slot), problem };
  };
}

export const fileBody = component(
  (/** @type {{task: number, page: number, file: ChangedFile, comments: Comments}} */ _) => {
    const held = steady();
    let [stretches, current] = [1, -1];
    return ({ task, page, file, comments }) => {
      /** @type {Row[]} */
      const rows = [];
      let answer = /** @type {Answer} */ ({});
      for (let slot = 0; slot < stretches; slot++) {
        answer = held(slot, stretch({ task, page, file: file.id, version: file.version, start: rows.length }));
        rows.push(...(answer.value?.rows ?? []));
        if (!answer.value?.left) break;
      }
      const { value, problem } = answer;
      // Tab stops at one line of a file, and the arrows move among the rest.
      const stop = isLine(rows[current]) ? current : rows.findIndex(isLine);
      const line = (/** @type {Row} */ row, /** @type {number} */ at) => {
        if (!isLine(row)) return drawn(row, {});
        const place = placeOf(file, row);
        const onclick = (/** @type {Event} */ event) => {
          current = at;
          if (getSelection()?.isCollapsed ?? true)
            comments.edit(place, /** @type {HTMLElement} */ (event.currentTarget));
        };
        const props = { role: "button", tabIndex: at === stop ? 0 : -1, onclick };
        return [drawn(row, props), commentUnder(comments, place)];
      };
      const left = value?.left.toLocaleString("en");
      return h(
        "div",
        rows.length && h("div.diff-rows", { mounted: steerByKeys }, rows.map(line)),
        value?.pictures.length && pictures({ path: file.path, versions: value.pictures }),
        value?.left && button("button.diff-more", `Show more (${left} lines left)`, () => stretches++),
        problem ? h("p.diff-more", { role: "alert" }, problem) : !value && h("p.diff-more.pending", "Loading…"),
      );
    };
  },
);

/** Returns some of a file's rows: plain at once, and in colour once those have come. @param {object} which */
function stretch(which) {
  const plain = query("review-file", which, { isFixed: true });
  const coloured = plain.value?.rows.length && query("review-file", { ...which, has_colours: true }, { isFixed: true });
  return coloured?.value ? coloured : plain;
}

/** @param {Row} [row] */
const isLine = (row) => row !== undefined && row.kind !== "hunk" && row.kind !== "remark";

/** @param {ChangedFile} file @param {Row} row @returns {Place} */
function placeOf({ path }, row) {
  const code = row.tokens.map(([, text]) => text).join("");
  return { path, isRemoved: row.kind === "removed", number: row.new ?? row.old, code };
}

/** @param {Row} row @param {import("./view.js").Props} props */
function drawn(row, props) {
  return h(
    "div.diff-row",
    { class: `is-${row.kind}`, ...props },
    [row.old, row.new, SIGNS[row.kind]].map((cell) => h("span", cell)),
    h(
      "code",
      row.tokens.map(([kind, text]) => (kind ? h(`span.is-${kind}`, text) : text)),
    ),
  );
}

/** Lets the arrows move among a file's lines, and Enter or Space comment on one. @param {HTMLElement} rows */
function steerByKeys(rows) {
  rows.addEventListener("keydown", (event) => {
    const lines = /** @type {HTMLElement[]} */ ([...rows.querySelectorAll(".diff-row[role]")]);
    const at = lines.indexOf(/** @type {HTMLElement} */ (event.target));
    const step = { ArrowDown: 1, ArrowUp: -1, Enter: 0, " ": 0 }[event.key];
    if (at < 0 || step === undefined) return;
    event.preventDefault();
    if (step) return lines[at + step]?.focus();
    getSelection()?.removeAllRanges();
    lines[at].click();
  });
}

const pictures = component((/** @type {{path: string, versions: Picture[]}} */ _, ended) => {
  /** @type {Map<Picture, string>} Each picture's address in the browser's memory. */
  const addresses = new Map();
  ended.addEventListener("abort", () => addresses.forEach(URL.revokeObjectURL));
  const addressOf = (/** @type {Picture} */ picture) => {
    if (!addresses.has(picture)) {
      const bytes = Uint8Array.from(atob(picture.base64), (each) => each.charCodeAt(0));
      addresses.set(picture, URL.createObjectURL(new Blob([bytes], { type: picture.type })));
    }
    return addresses.get(picture);
  };
  return ({ path, versions }) => {
    const figure = (/** @type {Picture} */ picture) => {
      const src = addressOf(picture);
      const image = h("img", { src, alt: `${picture.label}: ${path}` });
      return h("figure", h("figcaption", picture.label), h("a", { href: src, target: "_blank" }, image));
    };
    return h("div.diff-pictures", versions.filter(({ type }) => PICTURES.has(type)).map(figure));
  };
});
