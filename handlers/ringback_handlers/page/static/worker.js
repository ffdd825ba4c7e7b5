// The service worker: it shows pushes, opens the screen that one names, and stands in for a page
// that cannot be fetched. It stores nothing, and holds neither of the browser's secrets.

// TypeScript's own types for a worker clash with those for a page, so these are the parts in use.
/** @typedef {{url: string, postMessage(message: object): void, focus(): Promise<unknown>}} Client */
/** @typedef {{waitUntil(work: Promise<unknown>): void}} Lasting */
/**
 * @typedef {object} Events
 * @property {Lasting & {addRoutes?(route: object): Promise<void>}} install
 * @property {{request: Request, respondWith(reply: Promise<Response>): void}} fetch
 * @property {Lasting & {data: {json(): Record<string, string>} | null}} push
 * @property {Lasting & {notification: Notification}} notificationclick
 */
/**
 * @typedef {object} Scope
 * @property {ServiceWorkerRegistration} registration
 * @property {{matchAll(which: object): Promise<Client[]>, openWindow(url: string): Promise<unknown>}} clients
 * @property {() => void} skipWaiting
 * @property {<K extends keyof Events>(name: K, listener: (event: Events[K]) => void) => void} addEventListener
 */

const worker = /** @type {Scope} */ (/** @type {unknown} */ (self));
const HOME = new URL(worker.registration.scope);
const SCREEN = /^#[a-z]+(\/\d+)?$/;

const STYLE = `:root { color-scheme: light dark; }
body { display: grid; place-content: center; min-height: 90dvh; margin: 0; padding: 0 1.5rem; text-align: center;
  background: light-dark(#f5f5f1, #121615); color: light-dark(#1a201e, #e7ece9); font: 1rem/1.45 system-ui, sans-serif; }
h1 { margin: 0; font-size: 1.4rem; }
p { max-width: 22rem; color: light-dark(#57615d, #a0aca7); }
button { padding: 0.7rem 1.25rem; border: 0; border-radius: 0.7rem; font: inherit; font-weight: 550;
  background: light-dark(#0b6b5c, #62d0ba); color: light-dark(#fff, #08201b); }`;
const SCRIPT = `document.querySelector("button").onclick = ononline = () => location.reload();
setInterval(() => document.hidden || location.reload(), 15000);`;
const SHELL = `<!doctype html><html lang="en"><meta charset="utf-8"><title>Ringback</title>
<meta name="viewport" content="width=device-width, initial-scale=1"><style>${STYLE}</style>
<main><h1>Ringback cannot be reached</h1>
<p>This device may be offline, or Ringback may have stopped or moved to another address.</p>
<button type="button">Try again</button></main><script>${SCRIPT}</script></html>`;

/** Returns the content policy's name for this very text. @param {string} text */
async function source(text) {
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text));
  return `'sha256-${btoa(String.fromCharCode(...new Uint8Array(digest)))}'`;
}

/** Fetches the page. A tunnel with nothing behind it answers 404 or 5xx. @param {Request} request */
async function pageOrShell(request) {
  const reply = await fetch(request).catch(() => null);
  if (reply && reply.status < 500 && reply.status !== 404) return reply;
  const policy = `default-src 'none'; style-src ${await source(STYLE)}; script-src ${await source(SCRIPT)}`;
  return new Response(SHELL, {
    status: 503,
    headers: { "content-type": "text/html", "content-security-policy": `${policy}; frame-ancestors 'none'` },
  });
}

/** Shows a screen in a window that is open, or else in a new one. @param {string} screen */
async function show(screen) {
  const windows = await worker.clients.matchAll({ type: "window", includeUncontrolled: true });
  const page = windows.find((each) => new URL(each.url).pathname === HOME.pathname);
  if (!page) return worker.clients.openWindow(HOME + screen);
  page.postMessage({ screen });
  return page.focus();
}

worker.addEventListener("install", (event) => {
  worker.skipWaiting();
  // Where a browser can, the page's own requests then never wait for this worker to start.
  const direct = { condition: { urlPattern: `${HOME.pathname}page/*` }, source: "network" };
  event.waitUntil(Promise.resolve(event.addRoutes?.(direct)).catch(() => {}));
});

worker.addEventListener("fetch", (event) => {
  const isPage = event.request.mode === "navigate" && new URL(event.request.url).pathname === HOME.pathname;
  if (isPage) event.respondWith(pageOrShell(event.request));
});

// Every push is shown, since Safari ends the subscription of a worker that shows none.
worker.addEventListener("push", (event) => {
  const { title = "Ringback", screen = "", tag } = event.data?.json() ?? {};
  const options = { body: "Tap to open Ringback.", tag, icon: "icon-192.png", badge: "icon-badge.png" };
  const data = SCREEN.test(screen) ? screen : "#home";
  event.waitUntil(worker.registration.showNotification(title, { ...options, data }));
});

worker.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(show(event.notification.data));
});
