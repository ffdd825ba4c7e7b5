// Installs the page as an app, and turns its notifications on and off.

import { query, refresh } from "./data.js";
import { withCommand } from "./health.js";
import { canNotify, isWanted, mend, register, turnOff, turnOn } from "./notifications.js";
import { button, icon, link, section, toast, when } from "./parts.js";
import { go } from "./router.js";
import { ask, hasKey, pause } from "./server.js";
import { h, redraw } from "./view.js";

/** @import { Child } from "./view.js" */
/** @typedef {{endpoint_hash: string | null, problem: string, address_advice: string | null, sign_in_ends_at: number | null}} Standing */

const DISMISSED = "ringback-dismissed:";
const TEST_LOOKS = 20;

// An iPad calls itself a Mac.
const isApple =
  /iPhone|iPad/.test(navigator.userAgent) || (/Mac/.test(navigator.userAgent) && navigator.maxTouchPoints > 1);
const isInstalled = () => matchMedia("(display-mode: standalone)").matches;
const isBlocked = () => canNotify && Notification.permission === "denied";

/** The browser's offer to install the page, in those that make one. @type {any} */
let offer = null;
let isBusy = false;

addEventListener("beforeinstallprompt", (event) => {
  offer = event;
  redraw();
});

/** Starts the service worker, and follows its taps. A browser that refuses one still has the page. */
export function startApp() {
  if (!("serviceWorker" in navigator)) return;
  const ignore = () => {};
  navigator.serviceWorker.onmessage = ({ data }) => go(data.screen.slice(1));
  const registered = register();
  // The page shows all that they told of, and some may since have been answered elsewhere.
  const clear = async () => {
    if (!document.hidden) for (const each of await (await registered).getNotifications()) each.close();
  };
  registered.then(() => Promise.all([clear(), mend()])).catch(ignore);
  document.addEventListener("visibilitychange", () => {
    if (!document.hidden) clear().catch(ignore);
    else if (hasKey()) ask("away", {}, { keepalive: true }).catch(ignore);
  });
}

/** Describes the settings for notifications and for installing. */
export function installation() {
  /** @type {Standing | undefined} */
  const standing = query("notifications").value;
  if (!standing) return h("div");
  return [
    standing.address_advice && section("Address", h("p.finding.waiting.advice", withCommand(standing.address_advice))),
    section("Notifications", notifications(standing)),
    !isInstalled() && section("Install", installing()),
  ];
}

/** Describes the one next step towards an app that notifies, until it is taken or dismissed. */
export function installationHint() {
  /** @type {Standing | undefined} */
  const standing = query("notifications", {}, { isFixed: true }).value;
  const how = link("a.button", "settings", "See how");
  if (!standing) return null;
  if (standing.sign_in_ends_at && standing.endpoint_hash) {
    const heading = `Your sign-in ends ${when(standing.sign_in_ends_at * 1000)}`;
    const words = "Notifications stop then, until you sign in again, with a passkey or a new link.";
    return hint(`ending-${standing.sign_in_ends_at}`, heading, words, null);
  }
  if (standing.address_advice)
    return hint("address", "This address will change", "You will then have to sign in and set this app up again.", how);
  if (isApple && !isInstalled())
    return hint("install", "Add Ringback to your Home Screen", "It can then notify you.", how);
  if (!canNotify || isBlocked() || isWanted()) return null;
  return hint("notify", "Know when you are needed", "Notifications show nothing private.", turnOnButton());
}

/** @param {string} name @param {string} heading @param {string} words @param {Child} step */
function hint(name, heading, words, step) {
  const dismiss = () => localStorage.setItem(DISMISSED + name, "yes");
  return (
    !localStorage.getItem(DISMISSED + name) &&
    h(
      "div.card.hint",
      h("div", h("strong", heading), h("p.quiet", words)),
      button("button.icon", icon("M7 7l10 10M17 7L7 17"), dismiss, { "aria-label": `Dismiss: ${heading}` }),
      step,
    )
  );
}

/** @param {Standing} standing */
function notifications({ endpoint_hash, problem }) {
  /** @param {string} state @param {string} words @param {...Child} rest */
  const card = (state, words, ...rest) =>
    h(
      "div.card.setting",
      h("div.row", h("strong", "In this browser"), h("span.badge", { class: state === "On" && "done" }, state)),
      h("p.quiet", words),
      ...rest,
    );
  if (!canNotify && isApple && !isInstalled())
    return card("Off", "An iPhone or iPad notifies you only from the installed app.");
  if (!canNotify) return card("Off", "This browser cannot show notifications.");
  if (isBlocked()) return card("Blocked", "Allow notifications for this site in the browser's settings, and reload.");
  const words = "They say that a request, result, message or alert is waiting, and nothing private.";
  if (!endpoint_hash) return card("Off", words, h("div.buttons", turnOnButton()));
  return card(
    "On",
    words,
    problem && h("p.alarm", `The last one was not sent: ${problem}.`),
    h("div.buttons", slow("button", "Send a test", sendTest), slow("button", "Turn off", turnOff)),
  );
}

function installing() {
  if (isApple)
    return h(
      "div.card.setting",
      h(
        "ol",
        h("li", "Tap Share, and then Add to Home Screen."),
        h("li", "Open Ringback from its icon. It keeps its own storage, so it needs its own sign-in."),
        h("li", "Use a passkey, or paste a new link from ", h("code.command", "ringback open"), "."),
        h("li", "Turn on notifications there, in Settings."),
      ),
    );
  const install = () => offer.prompt().finally(() => (offer = null));
  return h(
    "div.card.setting",
    h(
      "p.quiet",
      "Give Ringback an icon and a window of its own.",
      !offer && " Look for Install in the browser's menu.",
    ),
    offer && h("div.buttons", button("button", "Install", install)),
  );
}

const turnOnButton = () => slow("button.primary", "Turn on notifications", turnOn);

/** Describes a button that cannot be pressed while any is at work. @param {string} name @param {string} label @param {() => Promise<unknown>} work */
function slow(name, label, work) {
  const onclick = () => {
    isBusy = true;
    return work().finally(() => (isBusy = false));
  };
  return button(name, label, onclick, { disabled: isBusy });
}

/** Has Ringback send a push, and says whether the push service took it. */
async function sendTest() {
  await ask("test-push");
  for (let look = 0; look < TEST_LOOKS; look++) {
    await pause(1000);
    const { is_testing, endpoint_hash, problem } = await ask("notifications");
    if (is_testing) continue;
    refresh();
    if (!endpoint_hash) return toast("This browser's subscription had ended. Turn notifications on again.");
    return toast(
      problem ? "The test was not sent." : "Sent. If none appears, see this device's notification settings.",
    );
  }
  toast("Ringback has yet to send it. See Health.");
}
