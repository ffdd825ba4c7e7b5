// Spend by day, as a chart and as tables.

import { query } from "./data.js";
import { dollars, loaded, scroller, section } from "./parts.js";
import { h } from "./view.js";

/** @typedef {{tokens: number, usd: number | null}} Spent */
/** @typedef {Spent & {day: string}} Day */
/** @typedef {Spent & {name: string}} Use */

const compact = new Intl.NumberFormat([], { notation: "compact" });
const tokens = (/** @type {number} */ count) => `${compact.format(count)} tokens`;
const date = (/** @type {Day} */ { day }) =>
  new Date(`${day}T12:00`).toLocaleDateString([], { month: "short", day: "numeric" });

export const spend = () => scroller("spend", loaded(query("spend"), figures));

/** @param {{days: Day[], uses: Use[]}} spent */
function figures({ days, uses }) {
  if (!uses.length) return h("p.empty", `No agent has spent anything in the last ${days.length} days.`);
  const isPriced = uses.some((use) => use.usd);
  const inWords = isPriced ? dollars : tokens;
  const amounts = days.map((day) => (isPriced ? (day.usd ?? 0) : day.tokens));
  const total = amounts.reduce((sum, each) => sum + each, 0);
  const busy = days.filter((day) => day.tokens || day.usd).reverse();
  return [
    h(
      "figure.card",
      h("figcaption", h("strong.figure", inWords(total)), ` in the last ${days.length} days`),
      chart(days, amounts, inWords),
    ),
    isPriced && uses.some((use) => use.usd === null) && h("p.quiet", "That leaves out the agents that give no price."),
    section("By project and agent", table("Project, agent", uses)),
    section(
      "By day",
      table(
        "Day",
        busy.map((day) => ({ ...day, name: date(day) })),
      ),
    ),
  ];
}

/** @param {Day[]} days @param {number[]} amounts @param {(amount: number) => string} inWords */
function chart(days, amounts, inWords) {
  const top = Math.max(...amounts);
  const bars = amounts.map((amount, at) =>
    h("span", { title: `${date(days[at])}: ${inWords(amount)}`, style: { height: `${(100 * amount) / (top || 1)}%` } }),
  );
  const axis = [0, days.length >> 1, days.length - 1].map((at) => h("span", date(days[at])));
  const label = `Spend by day, at most ${inWords(top)}. The figures are in the tables below.`;
  return h(
    "div.chart",
    { role: "img", "aria-label": label },
    h("div.quiet", inWords(top)),
    h("div.bars", bars),
    h("div.row.quiet", axis),
  );
}

/** @param {string} heading @param {Use[]} rows */
function table(heading, rows) {
  const row = (/** @type {string} */ tag, /** @type {string[]} */ cells) =>
    h(
      "tr",
      cells.map((cell) => h(tag, cell)),
    );
  const body = rows.map((each) =>
    row("td", [each.name, compact.format(each.tokens), each.usd === null ? "no price" : dollars(each.usd)]),
  );
  return h("table.figures", h("thead", row("th", [heading, "Tokens", "Cost"])), h("tbody", body));
}
