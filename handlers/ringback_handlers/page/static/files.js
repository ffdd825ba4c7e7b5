// A line's file: a button that saves it, under the file itself if it is a picture.

import { button, element, toast } from "./dom.js";
import { ask } from "./server.js";

// Never SVG, which would run its scripts as this site if it were opened in a tab.
const PICTURES = new Map(
  Object.entries({ png: "image/png", jpg: "image/jpeg", jpeg: "image/jpeg", gif: "image/gif", webp: "image/webp" }),
);

/** `grow` makes the change that adds the picture, which moves all that is below it. */
export function attached(line, grow) {
  const saving = button("button", `Save ${line.file}`, () => save(line).catch((error) => toast(error.message)));
  const figure = element("figure.file", saving);
  const type = PICTURES.get(line.file.split(".").pop().toLowerCase());
  // One that cannot be fetched or drawn stays a file, whose button says what is wrong.
  const show = () => picture(line, type).then((image) => grow(() => figure.prepend(image)), () => {});
  if (type) onceInView(figure, show);
  return figure;
}

function onceInView(node, act) {
  const observer = new IntersectionObserver((entries) => {
    if (!entries.some((each) => each.isIntersecting)) return;
    observer.disconnect();
    act();
  });
  observer.observe(node);
}

async function picture(line, type) {
  const image = Object.assign(element("img"), { src: await fetched(line, type), alt: line.file });
  await image.decode();
  return Object.assign(element("a", image), { href: image.src, target: "_blank" });
}

async function save(line) {
  const href = await fetched(line, "application/octet-stream");
  Object.assign(element("a"), { href, download: line.file }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Downloads the file, and returns its address in the browser's memory. */
async function fetched(line, type) {
  const slices = [];
  for (let start = 0; start !== null; ) {
    const slice = await ask("download", { line: line.key, start });
    slices.push(Uint8Array.from(atob(slice.base64), (each) => each.charCodeAt(0)));
    start = slice.next;
  }
  return URL.createObjectURL(new Blob(slices, { type }));
}
