// The small parts that screens share.

import { h, Part, redraw } from "./view.js";

/** @import { Span } from "./data.js" */
/** @import { Child, Props } from "./view.js" */

/** @type {Record<string, string>} */
const TAGS = { bold: "strong", italic: "em", strike: "s", code: "code", block: "pre", literal: "pre" };
const TOAST_MS = 6000;

/** Describes a link to a screen. @param {string} name @param {string} address @param {...Child} children */
export const link = (name, address, ...children) => h(name, { href: `#${address}` }, ...children);

/** Describes a link to another site. @param {string} name @param {string} href @param {...Child} children */
export const outward = (name, href, ...children) => h(name, { href, target: "_blank", rel: "noreferrer" }, ...children);

/** @param {string} name @param {Child} label @param {(event: MouseEvent) => unknown} onclick @param {Props} [props] */
export const button = (name, label, onclick, props) => h(name, { type: "button", onclick, ...props }, label);

/** Describes a picture of one stroke on a grid of 24, which a screen reader passes over. @param {string} d */
export const icon = (d) => h("svg", { viewBox: "0 0 24 24", "aria-hidden": true }, h("path", { d }));

/** @param {Span[]} spans */
export function styled(spans) {
  return spans.map(({ text, style, href }) => {
    // Code and tables keep their lines, and scroll sideways.
    const props = style === "block" ? { class: "unwrapped", tabIndex: 0 } : {};
    return h(TAGS[style] ?? "span", props, href ? outward("a", href, text) : text);
  });
}

/** Describes a titled section, or nothing if it would be empty. @param {string} heading @param {...Child} children */
export function section(heading, ...children) {
  const isEmpty = !(/** @type {unknown[]} */ (children).flat().some(Boolean));
  return !isEmpty && h("section.titled", { key: heading }, h("h2", heading), ...children);
}

/**
 * Describes a query's answer with `view`, or else why there is none.
 * @param {{value?: any, problem?: string}} answer @param {(value: any) => Child} view
 */
export function loaded({ value, problem }, view) {
  return value === undefined ? unloaded(problem) : view(value);
}

/** @param {string} [problem] */
export function unloaded(problem) {
  return problem ? h("p.empty", { role: "alert" }, problem) : h("p.empty.pending", "Loading…");
}

export const noProjects = () =>
  h("div.empty", h("p", "First add a project, on your computer:"), h("pre", "ringback project.add PATH"));

/** @type {Map<string, number>} */
const places = new Map();

/** Describes an area that scrolls, and is where it was left when it is next shown. @param {string} name @param {...Child} children */
export function scroller(name, ...children) {
  const mounted = (/** @type {Element} */ node) => {
    node.scrollTop = places.get(name) ?? 0;
    node.addEventListener("scroll", () => places.set(name, node.scrollTop), { passive: true });
  };
  return new Part(
    "div.scroller",
    { key: name, tabIndex: 0, role: "region", "aria-labelledby": "title", mounted },
    children,
  );
}

export const toasted = { text: "", timer: 0 };

/** Shows a few words over the screen for a moment. @param {string} text */
export function toast(text) {
  clearTimeout(toasted.timer);
  Object.assign(toasted, { text, timer: text && setTimeout(toast, TOAST_MS, "") });
  redraw();
}

/** @param {number} amount */
export const dollars = (amount) => `$${amount.toFixed(2)}`;

/** @param {number | string} moment In milliseconds, or ISO 8601. */
export function when(moment) {
  const date = new Date(moment);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], {
    ...(!isToday && { month: "short", day: "numeric" }),
    hour: "numeric",
    minute: "2-digit",
  });
}
