// The requests that wait for the owner, as forms.

import { h } from "./view.js";

/** @param {{task?: number}} props */
export const requestForms = ({ task }) => h("div", { key: task });

/** @param {{code: string}} props */
export const requestForm = ({ code }) => h("div", { key: code });
