// The box in which the owner writes.

import { say } from "./saying.js";
import { act } from "./server.js";
import { component, h } from "./view.js";

/**
 * @typedef {object} Box
 * @property {{task?: number, start?: {project?: string, agent?: string, model?: string, plan: boolean}}} to
 * @property {string} label
 * @property {string} placeholder
 * @property {string} [action]
 * @property {(sent: {task?: number}) => void} [onSent]
 */

export const composer = component((/** @type {Box} */ _) => {
  let text = "";
  return ({ to, label, placeholder, action = "Send", onSent }) => {
    const onsubmit = async (/** @type {Event} */ event) => {
      event.preventDefault();
      if (to.start) onSent?.({ task: (await act("dispatch_task", { description: text, ...to.start })).data.task_id });
      else await (to.task ? act("send_followup", { task_id: to.task, message: text }) : say(text));
      text = "";
    };
    const oninput = (/** @type {any} */ event) => (text = event.target.value);
    const box = h("textarea", { rows: 1, "aria-label": label, placeholder, value: text, oninput });
    return h("form.composer", { onsubmit }, h("div.field", box, h("button.primary", action)));
  };
});
