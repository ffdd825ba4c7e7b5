// The requests that wait for the owner, as forms that stay where they are for a moment once answered.

import { pulse, query } from "./data.js";
import { ended, HOLD_MS, requestCard, unsentWords } from "./request.js";
import { ask } from "./server.js";
import { component, h, redraw } from "./view.js";

/** @import { Form } from "./request.js" */
/** @typedef {{form: Form, isLeaving?: boolean}} Slot */

const list = component((/** @type {{task?: number}} */ _) => {
  /** @type {Slot[]} In the order that they came, so that a new one moves no other. */
  let slots = [];

  /** Takes a form away. The next question of its set takes its place. @param {Slot} slot */
  const remove = (slot) => {
    slots = slots.filter((each) => each !== slot);
    redraw();
  };

  /** Shows how a request ended, and then takes it away, unless that would lose the owner's words. @param {Slot} slot */
  const seeOff = async (slot) => {
    const { code } = slot.form;
    slot.isLeaving = true;
    const form = ended.get(code) ?? (await ask("request", { code }).catch(() => null));
    if (!form?.ending) return remove(slot);
    ended.set(code, form);
    redraw();
    if (!unsentWords(code)) setTimeout(remove, form.next ? HOLD_MS / 2 : HOLD_MS, slot);
  };

  /** @param {Form[]} listed */
  const follow = (listed) => {
    // A list that was fetched for an earlier visit may hold requests that have ended since.
    const open = listed.filter(({ code }) => pulse.approvals.includes(code) && !ended.has(code));
    for (const slot of slots) {
      const latest = open.find(({ code }) => code === slot.form.code);
      if (latest) slot.form = latest;
      else if (!slot.isLeaving) seeOff(slot);
    }
    for (const form of open.filter(({ code }) => !slots.some((slot) => slot.form.code === code))) {
      const before = slots.findIndex((slot) => ended.get(slot.form.code)?.next === form.code);
      slots.splice(before < 0 ? slots.length : before + 1, 0, { form });
    }
  };

  return ({ task }) => {
    const { value, problem } = pulse.approvals.length ? query("requests", { task }) : { value: { requests: [] } };
    if (value) follow(value.requests);
    const held = slots.map(({ form }) => !unsentWords(form.code) && ended.get(form.code)?.next);
    return h(
      "div.asks",
      slots
        .filter(({ form }) => !held.includes(form.code))
        .map((slot) =>
          requestCard({ key: slot.form.code, form: slot.form, linksToTask: !task, dismiss: () => remove(slot) }),
        ),
      value?.more > 0 && h("p.quiet", `${value.more} more will follow once you have answered these.`),
      !value && problem && h("p.alarm", { role: "alert" }, `The waiting requests could not be fetched. ${problem}`),
    );
  };
});

/** Describes every request that waits, or only those of one task. @param {{task?: number}} props */
export const requestForms = ({ task }) => list({ key: task, task });

/** Describes one request, whether it waits or has ended. @param {{code: string}} props */
export function requestForm({ code }) {
  const { value: form, problem } = ended.has(code) ? { value: ended.get(code) } : query("request", { code });
  if (form?.ending) ended.set(code, form);
  return form
    ? requestCard({ key: code, form, linksToTask: true })
    : h("p.quiet", { key: code }, problem ?? "Loading…");
}
