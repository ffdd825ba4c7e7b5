// Whether someone is at this page. A tab left open on a desk has read nothing.

const ATTENDED_MS = 120_000;
let touchedAt = Date.now();

export const isAttended = () => !document.hidden && Date.now() - touchedAt < ATTENDED_MS;

/** @param {() => void} listener */
export function whenAttentionReturns(listener) {
  document.addEventListener("visibilitychange", listener);
  document.addEventListener("attention", listener);
}

function noteTouch() {
  const wasAway = !isAttended();
  touchedAt = Date.now();
  if (wasAway) document.dispatchEvent(new Event("attention"));
}

for (const name of ["pointerdown", "pointermove", "keydown", "wheel", "focusin"]) {
  addEventListener(name, noteTouch, { capture: true, passive: true });
}
