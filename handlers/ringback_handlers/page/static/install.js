// Installs the page as an app, and turns its notifications on and off.

import { h } from "./view.js";

export function startApp() {}

export const installation = () => h("div");

export const installationHint = () => h("div");
