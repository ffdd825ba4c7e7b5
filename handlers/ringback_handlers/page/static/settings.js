// This browser's own settings, and on a phone the way to the screens that have no tab.

import { browsers } from "./browsers.js";
import { installation } from "./install.js";
import { link, scroller, section } from "./parts.js";
import { h } from "./view.js";

const THEMES = { System: "", Light: "light", Dark: "dark" };

export function settings() {
  const others = ["Health", "Calls", "Spend"].map((name) => link("a.button", name.toLowerCase(), name));
  const themes = h("div.chips", { role: "radiogroup", "aria-label": "Theme" }, Object.entries(THEMES).map(theme));
  return scroller("settings", h("div.shortcuts.narrow", others), browsers(), installation(), section("Theme", themes));
}

/** @param {[string, string]} choice */
function theme([label, value]) {
  const onchange = () => {
    localStorage.theme = value;
    document.documentElement.dataset.theme = value;
  };
  return h(
    "label.chip",
    h("input", { type: "radio", name: "theme", checked: (localStorage.theme ?? "") === value, onchange }),
    label,
  );
}
