// Registers the service worker, and keeps this browser's push subscription and Ringback's in step.

import { refresh } from "./data.js";
import { ask, Problem } from "./server.js";

const WORKER = "page/worker.js";
const WISH = "ringback-notifications";

export const canNotify = "serviceWorker" in navigator && "PushManager" in window && "Notification" in window;
export const isWanted = () => localStorage.getItem(WISH) !== null;

/** The content policy allows this one policy, and it gives no address but the worker's. */
const policy = /** @type {any} */ (window).trustedTypes?.createPolicy("worker", { createScriptURL: () => WORKER });

/** Returns the service worker's registration, once that is active. */
export async function register() {
  await navigator.serviceWorker.register(policy?.createScriptURL("") ?? WORKER, { scope: "./" });
  return navigator.serviceWorker.ready;
}

/** Asks the owner's leave, and subscribes. Safari asks only if this is called straight from a tap. */
export async function turnOn() {
  if ((await Notification.requestPermission()) !== "granted")
    throw new Problem("This browser did not allow notifications.");
  await subscribe();
  localStorage.setItem(WISH, "on");
}

export async function turnOff() {
  await ask("unsubscribe");
  localStorage.removeItem(WISH);
  refresh();
  await (await subscription().catch(() => null))?.unsubscribe();
}

/** Subscribes again after a new sign-in, or a subscription that the browser or its service ended. */
export async function mend() {
  if (!canNotify || !isWanted()) return;
  if (Notification.permission !== "granted") return turnOff();
  const [own, known] = await Promise.all([subscription(), ask("notifications")]);
  if (!own || known.problem || (await hash(own.endpoint)) !== known.endpoint_hash) await subscribe();
}

const subscription = async () => (await register()).pushManager.getSubscription();

/** Makes a new subscription, since an old one may have ended or be for another key. */
async function subscribe() {
  const { key } = await ask("push-key");
  const make = async () => {
    await (await subscription())?.unsubscribe();
    return (await register()).pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: key });
  };
  const made = await make().catch(() => {
    throw new Problem("This browser could not reach its push service. A private window has none.");
  });
  const { endpoint, keys } = made.toJSON();
  await ask("subscribe", { endpoint, p256dh: keys?.p256dh, auth: keys?.auth });
  refresh();
}

/** @param {string} text */
async function hash(text) {
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text));
  return [...new Uint8Array(digest)].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}
