// Reads and changes the address, which after its # names a screen: "#task/3/review", "#tasks?q=login".

import { redraw } from "./view.js";

export function route() {
  const [path, search] = location.hash.slice(1).split("?");
  const [name, subject = "", part = ""] = path.split("/");
  return { name: name || "home", subject, part, given: new URLSearchParams(search) };
}

/** Goes to a screen. With `replaces`, Back does not return to the present one. @param {string} address */
export function go(address, { replaces = false } = {}) {
  if (replaces) history.replaceState(history.state, "", `#${address}`);
  else location.hash = address;
  redraw();
}
