// Has the device make a passkey, or sign with one. Ringback gives and takes bytes as base64url.

import { Problem } from "./server.js";

/** @typedef {{challenge: string, credential: object}} Signed */

/** @type {Record<string, string>} */
const PROBLEMS = {
  NotAllowedError: "No passkey was used.",
  InvalidStateError: "This device already has a passkey for this page.",
};

/** The options for making a passkey, if a link has just given any. They are never stored. @type {{options: any}} */
export const enrolment = { options: null };

/** Whether passkeys can work in this browser, at this address. None can be bound to an IP address. */
export const canUsePasskeys = () => "PublicKeyCredential" in window && !/^[\d.]+$|^\[/.test(location.hostname);

/** @param {string} text */
const decoded = (text) => Uint8Array.from(atob(text.replace(/-/g, "+").replace(/_/g, "/")), (c) => c.charCodeAt(0));

/** @param {ArrayBuffer} bytes */
function encoded(bytes) {
  const base64 = btoa(String.fromCharCode(...new Uint8Array(bytes)));
  return base64.replace(/\+/g, "-").replace(/\//g, "_").replace(/=/g, "");
}

/** @param {{id: string}} named */
const withBytes = (named) => ({ ...named, id: decoded(named.id) });

/** @param {any} options */
export function makePasskey(options) {
  const more = { user: withBytes(options.user), excludeCredentials: options.excludeCredentials.map(withBytes) };
  return perform("create", { ...options, ...more }, ["attestationObject"]);
}

/** @param {any} options */
export function signWithPasskey(options) {
  const allowCredentials = options.allowCredentials.map(withBytes);
  return perform("get", { ...options, allowCredentials }, ["authenticatorData", "signature"]);
}

/** @param {"create" | "get"} act @param {any} options @param {string[]} fields @returns {Promise<Signed>} */
async function perform(act, options, fields) {
  if (!canUsePasskeys()) throw new Problem("This browser cannot use passkeys.");
  const publicKey = { ...options, challenge: decoded(options.challenge) };
  /** @type {any} */
  const made = await navigator.credentials[act]({ publicKey }).catch((error) => {
    throw new Problem(PROBLEMS[error.name] ?? `This browser could not use a passkey: ${error.message}`);
  });
  const response = Object.fromEntries(
    ["clientDataJSON", ...fields].map((name) => [name, encoded(made.response[name])]),
  );
  return { challenge: options.challenge, credential: { id: made.id, rawId: made.id, type: made.type, response } };
}
