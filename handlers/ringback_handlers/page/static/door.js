// Signs a browser in and out, and tells one that is signed out why.

import { button } from "./parts.js";
import { canUsePasskeys, enrolment, signWithPasskey } from "./passkeys.js";
import { ask, farewell, hasKey, keepKey, leave } from "./server.js";
import { h } from "./view.js";

/** Marks the tab in which the owner signed out. The others are told that it was another. */
const LEFT_HERE = "ringback-left-here";

let problem = "";
let isBusy = false;

const invitation = (hash = location.hash) => hash.match(/^#sign-in\/(.*)/)?.[1];

/** Spends the sign-in link in the address, if there is one. Returns what went wrong, if anything did. */
export async function enter() {
  const token = invitation();
  if (token !== undefined) {
    history.replaceState(null, "", "#home");
    await attempt(async () => {
      const welcome = await ask("sign-in", { token });
      keepKey(welcome.key);
      enrolment.options = welcome.enrolment;
      if (enrolment.options) history.replaceState(null, "", "#settings");
    });
  }
  const wasSignedIn = hasKey();
  if (wasSignedIn) sessionStorage.removeItem(LEFT_HERE);
  addEventListener("hashchange", () => invitation() === undefined || location.reload());
  addEventListener("storage", () => hasKey() === wasSignedIn || location.reload());
  return problem;
}

export async function signOut() {
  sessionStorage.setItem(LEFT_HERE, "yes"); // First, since the pulse may be refused before this is answered.
  await ask("sign-out").catch((error) => {
    sessionStorage.removeItem(LEFT_HERE);
    throw error;
  });
  leave("You signed out in another tab.");
}

export function door() {
  const why = sessionStorage.getItem(LEFT_HERE) ? "You signed out." : farewell();
  const oninput = (/** @type {{target: HTMLInputElement}} */ event) => follow(event.target.value.trim());
  return h(
    "main.door",
    h("img", { src: "page/icon.svg", alt: "", width: 56, height: 56 }),
    h("h1", "Sign in to Ringback"),
    why && h("p.finding.waiting", why),
    h("p.alarm", { role: "alert" }, problem),
    canUsePasskeys() && button("button.primary", "Sign in with a passkey", knock, { "aria-busy": isBusy || null }),
    h("p", `${canUsePasskeys() ? "Or, on" : "On"} your computer, run this, and open its link or scan its code:`),
    h("pre", "ringback open"),
    // An installed app has no address bar, and on an iPhone no link opens in it.
    h("input", {
      type: "url",
      placeholder: "Or paste the link here",
      "aria-label": "Sign-in link",
      autocomplete: "off",
      oninput,
    }),
  );
}

/** Signs in with a link that has been pasted. @param {string} text */
function follow(text) {
  const [address, token] = text.split("/#sign-in/");
  problem = "";
  if (!/^[\w-]{32}$/.test(token ?? "")) return;
  if (`${address}/` === location.origin + location.pathname) location.hash = `sign-in/${token}`;
  else problem = `That link is for ${address}, and this page is at ${location.origin}.`;
}

function knock() {
  return attempt(async () => {
    const signed = await signWithPasskey(await ask("sign-in-challenge"));
    keepKey((await ask("sign-in-with-passkey", { signed })).key);
    location.reload();
  });
}

/** Does one thing at a time, and keeps what went wrong with it. @param {() => Promise<void>} act */
async function attempt(act) {
  if (isBusy) return;
  [isBusy, problem] = [true, ""];
  await act().catch((error) => (problem = error.message));
  isBusy = false;
}
