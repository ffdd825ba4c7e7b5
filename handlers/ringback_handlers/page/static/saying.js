// Says something in the chat, as its buttons do.

import { button, toast } from "./parts.js";
import { askOnce, Problem, Refusal } from "./server.js";
import { component, h, redraw } from "./view.js";

/** @import { Choice } from "./data.js" */
/** @import { Child } from "./view.js" */

// So that a button which comes under a finger is not pressed by the tap meant for another.
const ARMING_MS = 700;

/** Returns whether Ringback has the words. @param {string} text @param {object} [more] */
export function say(text, more = {}) {
  return askOnce("say", { text, ...more }).then(
    () => true,
    (error) => {
      toast(error.message);
      return false;
    },
  );
}

/** Rewords a failure to send, so that it is still true once Ringback is back. @param {unknown} error @returns {never} */
export function inDoubt(error) {
  if (error instanceof Refusal || !(error instanceof Problem)) throw error;
  throw new Problem("Ringback did not answer, so that may not have arrived. Try again; it counts only once.");
}

/** Describes the buttons of a line, or of a task. @param {Choice[]} choices @param {string | null} [line] */
export function buttons(choices, line = null) {
  const made = choices.map(({ label, says }) =>
    guarded({ key: says, name: "button", label, onclick: () => say(says, { line, is_tap: true }) }),
  );
  return made.length > 0 && h("div.buttons", made);
}

/** A button that takes no tap while it is busy, or has only just appeared or moved. */
export const guarded = component((/** @type {{name: string, label: Child, onclick: () => unknown}} */ _, ended) => {
  let [isArmed, isBusy, timer, top] = [false, false, 0, Number.NaN];
  const arm = () => {
    isArmed = true;
    redraw();
  };
  const updated = (/** @type {Element} */ node) => {
    const was = top;
    top = node.getBoundingClientRect().top;
    if (Math.abs(top - was) <= 2) return;
    if (isArmed) redraw();
    clearTimeout(timer);
    [isArmed, timer] = [false, setTimeout(arm, ARMING_MS)];
  };
  const mounted = (/** @type {Element} */ node) => {
    const follow = () => (top = node.getBoundingClientRect().top);
    // The owner's own scrolling surprises nobody. A script that scrolls redraws before this event.
    addEventListener("scroll", follow, { capture: true, passive: true, signal: ended });
  };
  return ({ name, label, onclick }) => {
    const press = async (/** @type {MouseEvent} */ event) => {
      const isByKeyboard = event.detail === 0; // Its focus stays on a button that moves.
      if (isBusy || !(isArmed || isByKeyboard)) return;
      isBusy = true;
      try {
        await onclick();
      } finally {
        isBusy = false;
      }
    };
    return button(name, label, press, {
      mounted,
      updated,
      "aria-disabled": !isArmed || null,
      "aria-busy": isBusy || null,
    });
  };
});
