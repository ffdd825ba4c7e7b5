// A task's check, proof and changed files.

import { h } from "./view.js";

/** @param {{task: number}} props */
export const checkReport = ({ task }) => h("div", { key: task });

/** @param {{task: number}} props */
export const review = ({ task }) => h("div", { key: task });
