// A task's conversation, live.

import { h } from "./view.js";

/** @param {{task: number}} props */
export const transcript = ({ task }) => h("div", { key: task });
