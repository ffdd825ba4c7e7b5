// The practice phone. Like Twilio, it gathers keys until # or a pause, and reports silence too.

import { utterance } from "./calls.js";
import { button, toast } from "./parts.js";
import { route } from "./router.js";
import { ask } from "./server.js";
import { h, redraw } from "./view.js";

/** @typedef {{finish_key: string, follows_notice: boolean, seconds: number}} Listening */
/** @typedef {{said: string, you_said?: string, next: string | null, listening?: Listening}} Heard */
/** @typedef {{text: string, by?: "caller" | "ringback"}} Said */
/**
 * @typedef {object} Call
 * @property {string} key
 * @property {string} keys Those pressed and not yet sent.
 * @property {string} speech
 * @property {number} deafUntil
 * @property {string | null} [next]
 * @property {Listening} [listening]
 * @property {boolean} [isSending]
 * @property {number} [timer]
 * @property {Said} [echo] What stands for the caller's words, until they come back with any PIN masked.
 */

const KEYS = [..."123456789*0#"];
/** @type {Record<string, string>} */
const NAMES = { "*": "star", "#": "pound" };
const MOST_KEYS = 20;
// A real caller cannot answer a request before it has been read out.
const READING_MS = 1500;
const ABOUT =
  "This rings Ringback with no phone number. The call is real: it takes your PIN, and starts real tasks. Type what you would say.";

/** @type {Call | null} */
let call = null;
/** @type {Said[]} */
let said = [];
let [words, isDialling, shown] = ["", false, 0];

const isOpen = () => route().name === "phone";

addEventListener("pagehide", hangUp);
document.addEventListener("keydown", (event) => {
  const isForUs = isOpen() && !(event.target instanceof HTMLInputElement || event.ctrlKey || event.metaKey);
  if (isForUs && KEYS.includes(event.key)) press(event.key);
});

export function phone() {
  const follow = (/** @type {Element} */ log) => {
    if (shown !== said.length) log.scrollTop = log.scrollHeight;
    shown = said.length;
  };
  const lines = said.map(({ text, by }) => (by ? utterance(text, by === "caller") : h("p.quiet", text)));
  const log = { tabIndex: 0, role: "log", "aria-label": "What was said", updated: follow };
  return h(
    "div.talk.practice",
    h("div.scroller", log, said.length ? h("div.lines", lines) : h("p.empty", ABOUT)),
    handset(),
  );
}

function handset() {
  const keys = KEYS.map((key) => button("button", key, () => press(key), { "aria-label": NAMES[key] ?? key }));
  const oninput = (/** @type {{target: HTMLInputElement}} */ { target }) => (words = target.value);
  const box = { "aria-label": "What you say", placeholder: "What you would say", autocomplete: "off", maxLength: 4000 };
  return h(
    "form.handset",
    { onsubmit: speak },
    h(
      "fieldset",
      { "aria-label": "Handset", disabled: !call },
      h("output", { "aria-label": "Keys pressed" }, "•".repeat(call?.keys.length ?? 0)),
      h("div.keypad", { role: "group", "aria-label": "Keypad" }, keys),
      h("div.field", h("input", { ...box, value: words, oninput }), h("button", "Say")),
    ),
    button("button", call ? "Hang up" : "Call", call ? hangUp : dial, { class: call ? "danger" : "primary" }),
  );
}

async function dial() {
  if (isDialling) return;
  isDialling = true;
  const heard = await ask("dial").finally(() => (isDialling = false));
  call = { key: heard.call, keys: "", speech: "", deafUntil: 0 };
  said = [];
  hear(call, heard);
}

function hangUp() {
  if (!call) return;
  ask("hang-up", { call: call.key }, { keepalive: true }).catch(() => {});
  end("You hung up.");
}

/** @param {string} why */
function end(why) {
  clearTimeout(call?.timer);
  call = null;
  said.push({ text: why });
}

/** @param {Event} event */
function speak(event) {
  event.preventDefault();
  if (!call || call.speech || !words.trim()) return;
  call.echo = { text: "…", by: "caller" };
  [call.speech, words] = [words, ""];
  said.push(call.echo);
  send(call);
}

/** @param {string} key */
function press(key) {
  if (!call || call.keys.length >= MOST_KEYS) return;
  if (Date.now() < call.deafUntil) return toast("Read that first, and then press your key.");
  call.keys += key;
  listen(call);
  redraw();
}

/** @param {Call} call @param {Heard} heard */
function hear(call, { said: text, you_said, next, listening }) {
  const isMenu = listening?.finish_key === "";
  if (you_said && call.echo) call.echo.text = you_said;
  if (text) said.push({ text, by: "ringback" });
  if (text && isMenu) call.keys = ""; // They were pressed before this was said, so they do not answer it.
  if (isMenu && listening.follows_notice) call.deafUntil = Date.now() + READING_MS;
  Object.assign(call, { next, listening, isSending: false });
  if (next) listen(call);
  else end("The call has ended.");
}

/** @param {Call} call */
function listen(call) {
  clearTimeout(call.timer);
  const { listening, keys, speech } = call;
  // Silence says that all of it was heard, which is not so if nobody is looking.
  const atPause = () => ((document.hidden || !isOpen()) && !keys ? listen(call) : send(call));
  if (!listening || speech || (listening.finish_key && keys.endsWith(listening.finish_key))) send(call);
  else call.timer = setTimeout(atPause, listening.seconds * 1000);
}

/** @param {Call} mine */
async function send(mine) {
  if (mine.isSending) return;
  clearTimeout(mine.timer);
  const input = mine.listening ? { keys: mine.speech ? "" : mine.keys, speech: mine.speech } : {};
  if (input.keys) said.push({ text: input.keys.length > 1 ? "(keys)" : `(key ${input.keys})`, by: "caller" });
  Object.assign(mine, { isSending: true }, mine.listening && { keys: "", speech: "" });
  redraw();
  try {
    const heard = await ask("answer", { call: mine.key, next: mine.next, ...input });
    if (call === mine) hear(mine, heard);
  } catch {
    if (call === mine) end("The call was cut off.");
  }
  redraw();
}
