// Messages on their way to Chela. Each has an id, and Chela stores an id only
// once. So a message that got no answer is simply sent again.

import { h } from "../dom.js";
import { withKey } from "../key.js";
import { Refusal } from "../server.js";
import { keep, kept } from "../storage.js";
import { words } from "../words/chat.js";

/** @typedef {{id: string, text: string, files: File[]}} Message */
/** @typedef {{message: Message, element: HTMLElement, progress: HTMLProgressElement, status: HTMLElement, cancelled: AbortController}} Outgoing */

const retryPause = 3000;
const answerTimeout = 30_000;
/** A text that takes less than this is never shown as on its way. */
const noticeable = 400;

/** @param {string} text @param {File[]} files @returns {Message} */
export function newMessage(text, files) {
  return { id: crypto.getRandomValues(new Uint32Array(4)).join("-"), text, files };
}

/** @param {Message} message */
export function formOf({ text, files }) {
  const form = new FormData();
  form.append("text", text);
  for (const file of files) form.append("file", file);
  return form;
}

export class Sender {
  #group;
  #takeBack;
  /** Sent one at a time, so that they arrive in order. @type {Outgoing[]} */
  #queue = [];
  #sending = false;
  #timer = 0;
  element = h("div");

  /** @param {string} group @param {(message: Message, reason?: string) => void} takeBack gets what is refused or cancelled */
  constructor(group, takeBack) {
    this.#group = group;
    this.#takeBack = takeBack;
  }

  /** Goes on with what was on its way before a reload. A browser does not keep files through one. */
  resume() {
    const before = kept(`outgoing.${this.#group}`, /** @type {{id: string, text: string, names: string[]}[]} */ ([]));
    for (const { id, text, names } of before) {
      if (names.length === 0) this.add({ id, text, files: [] });
      else this.#takeBack({ id, text, files: [] }, words.filesLost(names.join(", ")));
    }
    this.#keep();
  }

  /** @param {Message} message */
  add(message) {
    const progress = h("progress", { ariaLabel: words.sending, hidden: message.files.length === 0 });
    const status = h("small", { role: "status" }, words.sending);
    const about = [message.text, ...message.files.map((file) => file.name)].filter(Boolean).join(" · ");
    const cancel = h("button", { type: "button", className: "plain" }, words.cancel);
    const element = h("div", { className: "outgoing", hidden: progress.hidden }, h("div", {}, h("p", {}, about), progress, status), cancel);
    const outgoing = { message, element, progress, status, cancelled: new AbortController() };
    cancel.onclick = () => {
      outgoing.cancelled.abort();
      this.#remove(outgoing);
      this.#takeBack(message);
    };
    setTimeout(() => (element.hidden = false), noticeable);
    this.element.append(element);
    this.#queue.push(outgoing);
    this.#keep();
    this.send();
  }

  async send() {
    if (this.#sending) return;
    clearTimeout(this.#timer);
    this.#sending = true;
    let answered = true;
    while (answered && this.#queue.length > 0) answered = await this.#try(this.#queue[0]);
    this.#sending = false;
    if (!answered) this.#timer = setTimeout(() => this.send(), retryPause);
  }

  /** Reports whether the message has left the queue. @param {Outgoing} outgoing */
  async #try(outgoing) {
    try {
      await checkReadable(outgoing.message.files);
      await upload(`/page/groups/${this.#group}/messages`, outgoing);
    } catch (error) {
      if (outgoing.cancelled.signal.aborted) return true;
      if (!(error instanceof Refusal)) {
        outgoing.status.textContent = words.willRetry;
        return false;
      }
      this.#takeBack(outgoing.message, error.message);
    }
    this.#remove(outgoing);
    return true;
  }

  /** @param {Outgoing} outgoing */
  #remove(outgoing) {
    outgoing.element.remove();
    this.#queue = this.#queue.filter((other) => other !== outgoing);
    this.#keep();
  }

  #keep() {
    const all = this.#queue.map(({ message: { id, text, files } }) => ({ id, text, names: files.map((file) => file.name) }));
    keep(`outgoing.${this.#group}`, all.length > 0 ? all : undefined);
  }
}

/** A file that has changed or gone since it was chosen would fail like a lost connection, for ever. @param {File[]} files */
async function checkReadable(files) {
  for (const file of files) {
    await file.slice(0, 1).arrayBuffer().catch(() => Promise.reject(new Refusal(0, words.unreadable(file.name))));
  }
}

/** Posts a message. Unlike fetch, XMLHttpRequest tells how much has been sent. @param {string} address @param {Outgoing} outgoing */
function upload(address, { message, progress, cancelled }) {
  cancelled.signal.throwIfAborted();
  const request = new XMLHttpRequest();
  request.open("POST", withKey(address));
  request.setRequestHeader("Idempotency-Key", message.id);
  request.responseType = "json";
  request.upload.onprogress = ({ loaded, total }) => (progress.value = loaded / (total || 1));
  request.upload.onload = () => setTimeout(() => request.abort(), answerTimeout);
  cancelled.signal.onabort = () => request.abort();
  return new Promise((resolve, reject) => {
    request.onloadend = () => {
      const { status, statusText, response } = request;
      if (status === 202) resolve(undefined);
      else if (status === 0 || status > 500) reject(new Error(statusText)); // a proxy answers so while Chela is down
      else reject(new Refusal(status, response?.error ?? `${status} ${statusText}`));
    };
    request.send(formOf(message));
  });
}
