// A line's file: a button that saves it, under the file itself if it is a picture.

import { button } from "./parts.js";
import { ask } from "./server.js";
import { component, h, redraw } from "./view.js";

// Never SVG, which would run its scripts as this site if it were opened in a tab.
const PICTURES = new Map(
  Object.entries({ png: "image/png", jpg: "image/jpeg", jpeg: "image/jpeg", gif: "image/gif", webp: "image/webp" }),
);

/** The pictures that have been fetched, by their lines. @type {Map<string, HTMLImageElement>} */
const pictures = new Map();

export const attached = component((/** @type {{line: string, name: string}} */ { line, name }, ended) => {
  const type = PICTURES.get(name.split(".").pop()?.toLowerCase() ?? "");
  const mounted = (/** @type {Element} */ node) => {
    // One that cannot be fetched or drawn stays a file, whose button says what is wrong.
    if (type && !pictures.has(line)) onceInView(node, ended, () => fetchPicture(line, type).then(redraw, () => {}));
  };
  return () => {
    const { src, width, height } = pictures.get(line) ?? {};
    return h(
      "figure.file",
      { mounted },
      src && h("a", { href: src, target: "_blank" }, h("img", { src, width, height, alt: name })),
      button("button", `Save ${name}`, () => save(line, name)),
    );
  };
});

/** @param {Element} node @param {AbortSignal} ended @param {() => void} act */
function onceInView(node, ended, act) {
  const observer = new IntersectionObserver((entries) => {
    if (!entries.some((each) => each.isIntersecting)) return;
    observer.disconnect();
    act();
  });
  observer.observe(node);
  ended.onabort = () => observer.disconnect();
}

/** @param {string} line @param {string} type */
async function fetchPicture(line, type) {
  const image = Object.assign(new Image(), { src: await fetched(line, type) });
  await image.decode();
  pictures.set(line, image);
}

/** @param {string} line @param {string} name */
async function save(line, name) {
  const href = await fetched(line, "application/octet-stream");
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Downloads a line's file, and returns its address in the browser's memory. @param {string} line @param {string} type */
async function fetched(line, type) {
  const slices = [];
  for (let start = 0; start !== null; ) {
    const slice = await ask("download", { line, start });
    slices.push(Uint8Array.from(atob(slice.base64), (each) => each.charCodeAt(0)));
    start = slice.next;
  }
  return URL.createObjectURL(new Blob(slices, { type }));
}
