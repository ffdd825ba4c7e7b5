// The browsers that are signed in, and the owner's passkeys.

import { query, refresh } from "./data.js";
import { signOut } from "./door.js";
import { button, loaded, section, toast, when } from "./parts.js";
import { enrolment, makePasskey } from "./passkeys.js";
import { ask } from "./server.js";
import { component, h } from "./view.js";

/**
 * @typedef {object} Browser
 * @property {string} id
 * @property {string} name
 * @property {string} kind What it is, as in "Safari on iPhone".
 * @property {string} address
 * @property {number} since
 * @property {number} seen
 * @property {boolean} has_passkey
 * @property {boolean} is_this
 */
/** @typedef {{id: string, name: string, host: string, made_at: number, used_at: number | null, problem: string | null}} Passkey */

export function browsers() {
  return [enrolment.options && offer(), loaded(query("browsers"), lists)];
}

function offer() {
  const make = async () => {
    await ask("enrol", { signed: await makePasskey(enrolment.options) });
    enrolment.options = null;
    toast("Your passkey is ready.");
    refresh();
  };
  return h(
    "div.finding.running",
    h("h2", "Make a passkey"),
    h("p", "It signs you in again, and confirms risky requests with your fingerprint, face or screen lock."),
    h("p", "From then on a second tap allows no risky request, here or in any chat."),
    h("div.buttons", button("button.primary", "Make a passkey", make)),
  );
}

/** @param {{browsers: Browser[], passkeys: Passkey[], address_lasts: boolean}} known */
function lists({ browsers, passkeys, address_lasts }) {
  const rows = browsers.map((each) => (each.is_this ? thisBrowser(each) : h("li", { key: each.id }, about(each))));
  return [
    section("Signed-in browsers", h("ul.card.holders", rows)),
    section(
      "Passkeys",
      passkeys.length > 0 && h("ul.card.holders", passkeys.map(passkey)),
      !enrolment.options && howToAdd(address_lasts),
    ),
  ];
}

/** @param {Browser} browser */
function about({ id, name, kind, address, since, seen, has_passkey, is_this }) {
  const facts = [name !== kind && kind, new URL(address).host, `signed in ${when(since * 1000)}`];
  return [
    h(
      "div.names",
      h("strong", name),
      is_this && h("span.badge.running", "This one"),
      has_passkey && h("span.badge.done", "Has a passkey"),
    ),
    h("p.quiet", [...facts, !is_this && `last seen ${when(seen * 1000)}`].filter(Boolean).join(" · ")),
    !is_this && removal("To shut it out", id),
  ];
}

const thisBrowser = component((/** @type {Browser} */ _) => {
  /** @type {string | null} The name that is being typed. */
  let typed = null;
  const onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    await ask("rename-browser", { name: typed });
    typed = null;
    refresh();
  };
  const oninput = (/** @type {{target: HTMLInputElement}} */ event) => (typed = event.target.value);
  const mounted = (/** @type {HTMLInputElement} */ node) => node.select();
  return (browser) =>
    h(
      "li",
      about(browser),
      typed === null
        ? h(
            "div.buttons",
            button("button", "Rename", () => (typed = browser.name)),
            button("button", "Sign out", signOut),
          )
        : h(
            "form.field",
            { onsubmit },
            h("input", { "aria-label": "This browser's name", value: typed, maxLength: 40, oninput, mounted }),
            h("button.primary", "Save"),
          ),
    );
});

/** @param {Passkey} passkey */
function passkey({ id, name, host, made_at, used_at, problem }) {
  const used = used_at ? `last used ${when(used_at * 1000)}` : "never used";
  return h(
    "li",
    { key: id },
    h("div.names", h("strong", `Made in ${name}`)),
    h("p.quiet", `${host} · made ${when(made_at * 1000)} · ${used}`),
    problem && h("p.alarm", `It no longer works, as ${problem}.`),
    removal("To remove it", id),
  );
}

/** @param {string} purpose @param {string} id */
const removal = (purpose, id) => h("p.quiet", `${purpose}: `, h("code.command", `ringback revoke ${id}`));

/** @param {boolean} addressLasts */
function howToAdd(addressLasts) {
  const [words, command] =
    addressLasts || location.protocol === "http:"
      ? ["To make one, run this on your computer:", `open --passkey${location.protocol === "http:" ? " --local" : ""}`]
      : ["It needs an address that lasts, and this one changes. To get one, run:", "setup --only address"];
  const use = "A passkey signs you in again, and confirms risky requests.";
  return h("p.quiet", `${use} ${words} `, h("code.command", `ringback ${command}`));
}
