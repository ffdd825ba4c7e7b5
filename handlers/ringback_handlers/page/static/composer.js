// The box in which the owner writes, attaches and records: to the chat, to one task, or to start one.

import { couldBeAPin, draftFor, revise } from "./drafts.js";
import { button, icon, toast } from "./parts.js";
import { record } from "./recorder.js";
import { inDoubt } from "./saying.js";
import { ask, askOnce, Problem, pause, Refusal } from "./server.js";
import { Attachment, MOST_FILES, size } from "./uploads.js";
import { component, h, redraw } from "./view.js";

/** @import { Draft } from "./drafts.js" */
/** @import { Recording } from "./recorder.js" */
/** @import { Child } from "./view.js" */
/** @typedef {{task?: number, start?: {project?: string, agent?: string, model?: string, plan: boolean}}} Target */
/** @typedef {{task?: number | null, problem?: string}} Outcome */
/**
 * @typedef {object} Box
 * @property {Target} to
 * @property {string} label
 * @property {string} placeholder
 * @property {string} [action] The word on its button.
 * @property {Child} [heading] What to show above it while it replies to nothing.
 * @property {(sent: {task?: number}) => void} [onSent] Called only while the box is on the screen.
 */

const CLIP = "M20 11l-8 8a5 5 0 0 1-7-7l8-8a3.3 3.3 0 0 1 4.7 4.7l-8 8a1.7 1.7 0 0 1-2.4-2.4L15 7";
const MICROPHONE = "M9 6a3 3 0 0 1 6 0v5a3 3 0 0 1-6 0zM5.5 11a6.5 6.5 0 0 0 13 0M12 17.5V21";
const SHEET = "M6 3h8l4 4v14H6zM14 3v4h4";
const CROSS = "M7 7l10 10M17 7L7 17";
const SQUARE = "M7 7h10v10H7z";
const LONGEST_BESIDE_BUTTONS = 20;

const hasTouchKeyboard = matchMedia("(pointer: coarse)");

/** @param {Box & {key?: unknown}} props */
export const composer = (props) => box({ ...props, key: draftFor(props.to).key });

const box = component((/** @type {Box} */ first, ended) => {
  const draft = draftFor(first.to);
  let [props, isDropping, isOpening] = [first, false, false];
  /** @type {Recording | null} */
  let recording = null;
  /** @type {HTMLInputElement | undefined} */
  let picker;

  const startRecording = async () => {
    if (isOpening) return;
    [isOpening, draft.problem] = [true, ""];
    try {
      recording = await record((note, seconds) => {
        recording = null;
        if (note?.size) attach(draft, [note], seconds);
        else if (note) draft.problem = "Nothing was recorded.";
      });
      if (ended.aborted) recording.cancel();
    } catch (error) {
      tell(draft, error);
    } finally {
      isOpening = false;
    }
  };

  /** @param {Event} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    await recording?.finish();
    const outcome = await send(draft, props.to);
    if (draft.problem && !ended.aborted) toast(""); // The chat's line about it would say the same.
    if (outcome && !ended.aborted) props.onSent?.({ task: outcome.task ?? undefined });
  };

  whenFilesAreDragged(ended, draft, (isOver) => (isDropping = isOver));
  ended.addEventListener("abort", () => {
    recording?.finish();
    if (draft.text && couldBeAPin(draft.text)) revise(draft, { text: "" });
  });

  const pick = () => [
    tool("Attach photos or files", CLIP, () => picker?.click()),
    h("input", {
      type: "file",
      multiple: true,
      hidden: true,
      mounted: (/** @type {HTMLInputElement} */ node) => (picker = node),
      onchange: (/** @type {{target: HTMLInputElement}} */ { target }) => {
        attach(draft, [...(target.files ?? [])]);
        target.value = "";
      },
    }),
  ];

  return (latest) => {
    props = latest;
    const isLong = draft.text.length > LONGEST_BESIDE_BUTTONS || draft.text.includes("\n");
    return h(
      "form.composer",
      { onsubmit },
      draft.reply ? replying(draft, draft.reply.subject) : props.heading,
      h("p.trouble", { role: "alert" }, draft.problem),
      h("p.hearing", { role: "status" }, draft.unheard > 0 && h("span.activity", "Listening to your voice note…")),
      draft.attachments.length > 0 && h("ul.tray", { "aria-label": "Attachments" }, tiles(draft)),
      h(
        "div.well",
        { class: [(isLong || recording) && "tall", isDropping && "dropping"].filter(Boolean).join(" ") },
        textBox(draft, props),
        recording ? tool("Discard the recording", CROSS, recording.cancel) : pick(),
        recording && h("span.recording", { role: "timer" }, `Recording ${minutes(recording.seconds())}`),
        recording
          ? tool("Stop recording", SQUARE, recording.finish, "voice")
          : tool("Record a voice note", MICROPHONE, startRecording, "voice"),
        h("button.primary", { "aria-busy": draft.isSending || null }, props.action ?? "Send"),
      ),
    );
  };
});

/** @param {string} label @param {string} d @param {() => unknown} onclick @param {string} [kind] */
function tool(label, d, onclick, kind) {
  return button("button.icon", icon(d), onclick, { key: kind, class: kind, "aria-label": label, title: label });
}

/** @param {number} seconds */
const minutes = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

/** @param {Draft} draft @param {string} subject */
function replying(draft, subject) {
  const cancel = button("button.plain", "Cancel", () => revise(draft, { reply: null }));
  return h("div.row.aim.replying", h("span", `Replying to ${subject}.`), cancel);
}

/** @param {Draft} draft @param {Box} props */
function textBox(draft, { label, placeholder }) {
  /** @param {KeyboardEvent & {target: HTMLTextAreaElement}} event */
  const onkeydown = (event) => {
    const isComposing = event.isComposing || event.keyCode === 229; // Safari ends a composition first.
    const sends = event.ctrlKey || event.metaKey || !(event.shiftKey || hasTouchKeyboard.matches);
    if (event.key !== "Enter" || isComposing || !sends) return;
    event.preventDefault();
    event.target.form?.requestSubmit();
  };
  /** @param {ClipboardEvent} event */
  const onpaste = (event) => {
    const pasted = event.clipboardData;
    // Text that is copied from a spreadsheet or a document comes with a picture of itself.
    if (!pasted?.files.length || (pasted.types.includes("text/html") && pasted.getData("text/plain"))) return;
    event.preventDefault();
    attach(draft, [...pasted.files]);
  };
  return h("textarea", {
    rows: 1,
    "aria-label": label,
    placeholder: draft.reply ? "Your reply" : placeholder,
    value: draft.text,
    readOnly: draft.isSending,
    autocomplete: "off", // Or the browser would keep its own copy, even of a PIN.
    oninput: (/** @type {{target: HTMLTextAreaElement}} */ { target }) => revise(draft, { text: target.value }),
    onkeydown,
    onpaste,
  });
}

/** @param {Draft} draft */
function tiles(draft) {
  return draft.attachments.map((each) => {
    const { file, seconds, sent, problem } = each;
    const remove = () => {
      each.remove();
      revise(draft, { attachments: draft.attachments.filter((other) => other !== each) });
    };
    const about = [seconds === undefined ? size(file.size) : minutes(seconds), each.remark].filter(Boolean);
    return h(
      "li",
      { key: each.key },
      each.preview ? h("img", { src: each.preview, alt: "" }) : h("span.sheet", icon(each.isNote ? MICROPHONE : SHEET)),
      h(
        "div",
        h("b", file.name),
        problem ? h("small.alarm", problem) : h("small", about.join(" · ")),
        each.hasOriginal && !draft.isSending && button("button.plain", "Send the original", () => each.useOriginal()),
        each.sending &&
          sent < file.size &&
          h("progress", { max: 1, value: sent / file.size, "aria-label": "Uploaded" }),
      ),
      tool(`Remove ${file.name}`, CROSS, remove),
    );
  });
}

/** Takes files that are dropped anywhere on the screen. @param {AbortSignal} signal @param {Draft} draft @param {(isOver: boolean) => void} show */
function whenFilesAreDragged(signal, draft, show) {
  /** @param {DragEvent} event */
  const follow = (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    show(event.type === "dragover");
    if (event.type === "drop") attach(draft, [...event.dataTransfer.files]);
    redraw();
  };
  for (const name of /** @type {const} */ (["dragover", "dragleave", "drop"]))
    addEventListener(name, follow, { signal });
}

/**
 * Adds files to a draft and starts to upload them, and says which it has to refuse.
 * @param {Draft} draft @param {File[]} files @param {number} [seconds] If it is a voice note.
 */
function attach(draft, files, seconds) {
  const attachments = [...draft.attachments];
  /** @type {string[]} */
  const problems = [];
  for (const file of files) {
    const each = attachments.length < MOST_FILES ? new Attachment(file, seconds) : null;
    if (each && !each.refusal) {
      attachments.push(each);
      each.upload().catch(() => {}); // Its tile says why, and sending tries again.
    } else problems.push(each?.refusal ?? `${file.name} was left out, since a message takes ${MOST_FILES} files.`);
  }
  revise(draft, { attachments, problem: problems.slice(0, 3).join(" ") + more(problems.length - 3) });
}

/** @param {number} count */
const more = (count) => (count > 0 ? ` ${count} more were left out.` : "");

/** Shows a failure at a draft's box, if it is one for the owner. @param {Draft} draft @param {unknown} error */
function tell(draft, error) {
  if (!(error instanceof Problem)) throw error;
  draft.problem = error.message;
}

/**
 * Sends a draft and empties it, and returns what became of it. After a failure it is as it was.
 * @param {Draft} draft @param {Target} to @returns {Promise<Outcome | null>}
 */
async function send(draft, to) {
  if (draft.isSending || !(draft.text.trim() || draft.attachments.length)) return null;
  const operation = to.start ? "start" : to.task ? "steer" : "say";
  const address = to.start ?? (to.task ? { task: to.task } : { line: draft.reply?.line });
  const { text, attachments } = draft;
  const where = JSON.stringify(address);
  const id = draft.attempt?.where === where ? draft.attempt.id : crypto.randomUUID();
  revise(draft, { attempt: { id, where }, isSending: true });
  redraw();
  /** @type {Outcome} */
  let outcome;
  try {
    const uploads = await Promise.all(attachments.map((each) => each.upload()));
    if (attachments.some((each) => each.isRemoved)) return null;
    const message = { id, text: text.replace(/\p{Cs}/gu, "\ufffd"), uploads, ...address };
    outcome = (await askOnce(operation, message).catch(inDoubt)) ?? {};
  } catch (error) {
    if (error instanceof Refusal) revise(draft, {});
    if (error instanceof Refusal && /no longer kept/.test(error.message)) for (const each of attachments) each.forget();
    tell(draft, error);
    return null;
  } finally {
    draft.isSending = false;
  }
  const others = draft.attachments.filter((each) => !attachments.includes(each));
  revise(draft, { text: "", reply: null, attachments: others });
  if (operation !== "say" && !outcome.task && !outcome.problem) outcome = await transcribed(draft, id);
  if (outcome.problem) return putBack(draft, text, attachments, outcome.problem);
  for (const each of attachments) each.release();
  return outcome;
}

/** Waits until a message's voice note has been heard, or has failed. @param {Draft} draft @param {string} id @returns {Promise<Outcome>} */
async function transcribed(draft, id) {
  draft.unheard++;
  redraw();
  for (let waitMs = 300; ; waitMs = Math.min(waitMs * 1.2, 5000)) {
    await pause(waitMs);
    const outcome = await ask("outcome", { id }).catch(() => ({}));
    if (!(outcome.task || outcome.problem)) continue;
    draft.unheard--;
    return outcome;
  }
}

/**
 * Returns to its box a message whose voice note was not passed on. Ringback has deleted that audio.
 * @param {Draft} draft @param {string} text @param {Attachment[]} attachments @param {string} problem
 */
function putBack(draft, text, attachments, problem) {
  for (const each of attachments) if (each.isNote) each.forget();
  const whole = [text, draft.text].filter(Boolean).join("\n");
  revise(draft, { text: whole, attachments: [...attachments, ...draft.attachments], problem });
  return null;
}
