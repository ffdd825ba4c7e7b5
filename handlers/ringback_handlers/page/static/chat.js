// The chat.

import { composer } from "./composer.js";
import { pulse } from "./data.js";
import { scroller, styled } from "./parts.js";
import { buttons } from "./saying.js";
import { h } from "./view.js";

/** Runs once after signing in, whichever screen is open. */
export function startChat() {}

export function chat() {
  const lines = [...pulse.lines.values()].map(({ key, body, buttons: choices }) =>
    h("article", { key }, h("div.words", styled(body)), buttons(choices, key)),
  );
  return h(
    "div.talk",
    scroller("chat", h("div.lines", lines)),
    composer({ to: {}, label: "Message", placeholder: "Say what you want done" }),
  );
}
