// Signs a browser in.

import { ask, farewell, keepKey } from "./server.js";
import { h } from "./view.js";

let problem = "";

const invitation = () => location.hash.match(/^#sign-in\/(.*)/)?.[1];

/** Spends the sign-in link in the address, if there is one. Returns what went wrong, if anything did. */
export async function enter() {
  addEventListener("hashchange", () => invitation() === undefined || location.reload());
  const token = invitation();
  if (token === undefined) return "";
  history.replaceState(null, "", "#home");
  problem = await ask("sign-in", { token }).then(
    ({ key }) => keepKey(key) ?? "",
    (error) => error.message,
  );
  return problem;
}

export function door() {
  return h(
    "main.door",
    h("img", { src: "page/icon.svg", alt: "", width: 56, height: 56 }),
    h("h1", "Sign in to Ringback"),
    h("p.alarm", { role: "alert" }, problem || farewell()),
    h("p", "On your computer, run this, and open its link or scan its code:"),
    h("pre", "ringback open"),
  );
}
