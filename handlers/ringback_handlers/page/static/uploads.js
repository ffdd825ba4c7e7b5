// Gets a photo, file or voice note ready, and sends it ahead of its message, in slices.

import { ask, Problem, pause, Refusal } from "./server.js";
import { redraw } from "./view.js";

export const MOST_FILES = 10;

const LARGEST = 20 * 2 ** 20;
const SLICE_BYTES = 720_000;
const FRESH_MS = 50 * 60_000; // Ringback keeps an upload for an hour.
const RETRY_MS = [500, 2000];
// Models take no larger picture, and look at none in more detail.
const LARGEST_PHOTO = 3.5 * 2 ** 20;
const LONGEST_SIDE = 2560;
const SHOWN = /^image\/(png|jpeg|gif|webp)$/;

/** One at a time, since a new AWS account answers only ten requests at once. @type {Promise<unknown>} */
let queue = Promise.resolve();

/** @param {number} bytes */
export function size(bytes) {
  return bytes < 2 ** 20 ? `${Math.ceil(bytes / 1024)} KB` : `${(bytes / 2 ** 20).toFixed(1)} MB`;
}

/** @param {File} file */
const isHeic = (file) => /^image\/hei[cf]/.test(file.type) || /\.hei[cf]$/i.test(file.name);

/** Returns why a file cannot be sent, or "" if it can. @param {File} file */
function fault(file) {
  if (!file.size) return `${file.name} is empty, or is a folder.`;
  return file.size > LARGEST ? `${file.name} is over the limit of 20 MB.` : "";
}

/** A file in a box, from when it is chosen until its message is sent. */
export class Attachment {
  id = "";
  sent = 0;
  sentAt = 0;
  problem = "";
  preview = "";
  isRemoved = false;
  /** @type {Promise<void> | null} */
  sending = null;

  /** @param {File} original @param {number} [seconds] The length of a voice note. */
  constructor(original, seconds) {
    this.key = crypto.randomUUID();
    this.original = original;
    this.file = original;
    this.seconds = seconds;
    this.isPhoto = isHeic(original) || (original.type === "image/jpeg" && original.size > LARGEST_PHOTO);
    this.ready = this.#prepare();
  }

  get isNote() {
    return this.seconds !== undefined;
  }

  /** Why it is refused outright, if it is. A photo may yet be made small enough. */
  get refusal() {
    return this.isPhoto ? "" : fault(this.file);
  }

  /** Whether it is a copy that stands for a photo which could be sent as it is. */
  get hasOriginal() {
    return this.file !== this.original && !fault(this.original);
  }

  /** What the owner should know of how it is sent. */
  get remark() {
    if (this.file !== this.original) return `JPEG copy of ${size(this.original.size)}`;
    return isHeic(this.file) && this.id ? "HEIC, which an agent may be unable to view" : "";
  }

  /** Uploads it, unless Ringback has it already, and returns its id. */
  async upload() {
    if (this.sentAt && Date.now() - this.sentAt > FRESH_MS) this.forget();
    if (!this.sending) {
      const id = crypto.randomUUID();
      Object.assign(this, { problem: "", sent: 0 });
      this.sending = queue.then(() => this.#send(id));
      queue = this.sending.catch((error) => {
        this.forget();
        this.problem = error.message;
        redraw();
      });
    }
    await this.sending;
    return this.id;
  }

  /** Has Ringback delete what it has of it, so that the next `upload` starts again. */
  forget() {
    if (this.id) ask("discard-upload", { id: this.id }).catch(() => {});
    Object.assign(this, { id: "", sent: 0, sentAt: 0, sending: null });
  }

  /** Sends the photo as it was taken, in place of its copy. */
  async useOriginal() {
    await this.sending?.catch(() => {});
    this.forget();
    this.file = this.original;
    await this.upload();
  }

  remove() {
    this.isRemoved = true;
    this.release();
    this.sending?.then(() => this.forget()).catch(() => {});
  }

  /** Frees the memory that its preview holds. */
  release() {
    URL.revokeObjectURL(this.preview);
  }

  async #prepare() {
    if (this.isPhoto) this.file = await asJpeg(this.original).catch(() => this.original);
    if (SHOWN.test(this.file.type) && !fault(this.file)) this.preview = URL.createObjectURL(this.file);
    redraw();
  }

  /** @param {string} id */
  async #send(id) {
    await this.ready;
    const { file } = this;
    if (fault(file)) throw new Problem(fault(file));
    const about = { id, name: file.name, size: file.size, is_note: this.isNote };
    const startedAt = Date.now();
    this.id = id;
    for (let index = 0; this.sent < file.size && !this.isRemoved; index++) {
      const slice = file.slice(this.sent, this.sent + SLICE_BYTES);
      await insist({ ...about, index, base64: await base64Of(slice, file.name) });
      this.sent += slice.size;
      redraw();
    }
    this.sentAt = startedAt;
  }
}

/** Sends one slice, and tries again if Ringback cannot be reached. @param {object} slice */
async function insist(slice) {
  for (let attempt = 0; ; attempt++) {
    try {
      return await ask("upload", slice);
    } catch (error) {
      if (error instanceof Refusal || attempt === RETRY_MS.length) throw error;
      await pause(RETRY_MS[attempt]);
    }
  }
}

/** @param {Blob} blob @param {string} name @returns {Promise<string>} */
function base64Of(blob, name) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split(",")[1]);
    reader.onerror = () => reject(new Problem(`${name} cannot be read. It may be a folder, or have changed.`));
    reader.readAsDataURL(blob);
  });
}

/** Returns a photo as a JPEG that a model can view. It fails if this browser cannot read it. @param {File} photo */
async function asJpeg(photo) {
  const picture = await createImageBitmap(photo);
  const scale = Math.min(1, LONGEST_SIDE / Math.max(picture.width, picture.height));
  const canvas = new OffscreenCanvas(Math.ceil(picture.width * scale), Math.ceil(picture.height * scale));
  const context = /** @type {OffscreenCanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.imageSmoothingQuality = "high";
  context.drawImage(picture, 0, 0, canvas.width, canvas.height);
  picture.close();
  const copy = await canvas.convertToBlob({ type: "image/jpeg", quality: 0.85 });
  return new File([copy], photo.name.replace(/(\.\w+)?$/, ".jpg"), { type: copy.type });
}
