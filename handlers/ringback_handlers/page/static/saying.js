// Says something in the chat. Every button that changes anything comes through here.

import { button, element, pause, toast } from "./dom.js";
import { Refusal, ask } from "./server.js";

const RETRY_MS = [500, 2000];
// So that a button which comes under a finger is not pressed by the tap meant for another.
const ARMING_MS = 700;

let unconfirmed = {};

/** Returns whether Ringback has it. The same words keep their id until then, so they count once. */
export async function say(text, more = {}) {
  const words = JSON.stringify([text, more]);
  if (unconfirmed.words !== words) unconfirmed = { words, id: crypto.randomUUID() };
  const message = { id: unconfirmed.id, text, ...more };
  for (const wait of [...RETRY_MS, null]) {
    try {
      await ask("say", message);
      unconfirmed = {};
      return true;
    } catch (error) {
      if (error instanceof Refusal || wait === null) {
        toast(error.message);
        return false;
      }
      await pause(wait);
    }
  }
}

export function buttons(choices, line = null) {
  const made = choices.map(({ label, says }) => {
    const isYes = /^(yes|confirm) \w+$/.test(says);
    const each = button(isYes ? "button.primary" : "button", label, async (event) => {
      const isByKeyboard = event.detail === 0; // Its focus stays on a button that moves.
      if (each.ariaBusy || (each.ariaDisabled && !isByKeyboard)) return;
      each.ariaBusy = "true";
      await say(says, { line, is_tap: true });
      arm(each).ariaBusy = null;
    });
    // Progress redraws and moves Stop every second or two, and a task that is stopped can be resumed.
    each.isAlwaysArmed = says.startsWith("/stop ");
    return arm(each);
  });
  return made.length > 0 && element("div.buttons", made);
}

/** Makes a change, and briefly disarms each button that it moved or revealed. */
export function guardingTaps(change) {
  const top = (each) => each.getBoundingClientRect().top;
  const before = [...document.querySelectorAll("#lines .buttons button")].map((each) => [each, top(each)]);
  change();
  for (const [each, was] of before) if (Math.abs(top(each) - was) > 2) arm(each);
}

function arm(control) {
  if (control.isAlwaysArmed) return control;
  control.ariaDisabled = "true";
  clearTimeout(control.arming);
  control.arming = setTimeout(() => (control.ariaDisabled = null), ARMING_MS);
  return control;
}
