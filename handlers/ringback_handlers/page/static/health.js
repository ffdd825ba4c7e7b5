// How Ringback is.

import { query } from "./data.js";
import { loaded, scroller } from "./parts.js";
import { h } from "./view.js";

/** @param {{name: string, status: string, detail: string}} check */
const item = ({ name, status, detail }) =>
  h("li", h("div.row", h("strong", name), h("span.badge", status)), h("p.quiet", detail));

export const health = () =>
  scroller(
    "health",
    loaded(query("health"), ({ checks }) => h("ul.card", checks.map(item))),
  );
