// Records a voice note, in whichever format this browser has. Ringback can hear them all.

import { Problem } from "./server.js";
import { redraw } from "./view.js";

const LONGEST_SECONDS = 595; // Ringback hears ten minutes.
const BITS_A_SECOND = 48_000;

/** @type {Record<string, string>} */
const REFUSALS = {
  NotAllowedError: "The microphone was refused. Allow it in your browser's settings for this site.",
  NotFoundError: "This device has no microphone.",
  NotReadableError: "The microphone is in use, or is not working.",
};

/**
 * @typedef {object} Recording
 * @property {() => number} seconds
 * @property {() => Promise<void>} finish Ends it, and hands the note over.
 * @property {() => void} cancel
 */

/**
 * Starts to record. `take` gets the note when it ends, as it does at the limit or if the microphone goes.
 * @param {(note: File | null, seconds: number) => void} take @returns {Promise<Recording>}
 */
export async function record(take) {
  if (!(navigator.mediaDevices && window.MediaRecorder)) throw new Problem("This browser cannot record here.");
  const stream = await navigator.mediaDevices.getUserMedia({ audio: { echoCancellation: false } }).catch((error) => {
    throw new Problem(REFUSALS[error.name] ?? "The microphone could not be opened.");
  });
  const recorder = new MediaRecorder(stream, { audioBitsPerSecond: BITS_A_SECOND });
  /** @type {Blob[]} */
  const parts = [];
  const startedAt = performance.now();
  const seconds = () => (performance.now() - startedAt) / 1000;
  const stop = () => recorder.state !== "inactive" && recorder.stop();
  const clock = setInterval(() => (seconds() < LONGEST_SECONDS ? redraw() : stop()), 500);
  let isWanted = true;
  recorder.ondataavailable = ({ data }) => parts.push(data);
  /** @type {Promise<void>} */
  const ended = new Promise((resolve) => {
    recorder.onstop = () => {
      clearInterval(clock);
      for (const track of stream.getTracks()) track.stop();
      take(isWanted ? new File(parts, "Voice note") : null, seconds());
      redraw();
      resolve();
    };
  });
  recorder.start();
  return {
    seconds,
    finish: () => {
      stop();
      return ended;
    },
    cancel: () => {
      isWanted = false;
      stop();
    },
  };
}
