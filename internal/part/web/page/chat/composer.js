// The box to write in, and the files that go with the next message.

import { fill, h, problem } from "../dom.js";
import { Refusal, ask } from "../server.js";
import { keep, kept } from "../storage.js";
import { words } from "../words/chat.js";
import { Sender, formOf, newMessage } from "./sender.js";

/** @typedef {import("./sender.js").Message} Message */

const previewHeight = 112;

export class Composer {
  #group;
  #limits;
  #sent;
  #sender;
  /** Each with the button that shows it. @type {Map<File, HTMLElement>} */
  #files = new Map();
  /** A message that was taken back. It may have arrived, so unless it is changed it keeps its id. @type {Message | undefined} */
  #takenBack;
  #sawNoAnswer = false;

  #text = h("textarea", { rows: 1, ariaLabel: words.message });
  #attached = h("div", { className: "files" });
  #problems = h("div");
  #stop = h("button", { type: "button", hidden: true, onclick: () => this.command("/stop") }, words.stop);

  /** @param {string} group @param {import("./wire.js").Limits} limits @param {() => void} sent */
  constructor(group, limits, sent) {
    this.#group = group;
    this.#limits = limits;
    this.#sent = sent;
    this.#text.value = kept(`text.${group}`, "");
    this.#text.oninput = () => this.#textChanged();
    this.#text.onkeydown = (event) => this.#pressed(event);
    this.#text.onpaste = (event) => this.#pasted(event);
    this.#sender = new Sender(group, (message, reason) => this.#takeBack(message, reason));

    const picker = h("input", { type: "file", multiple: true, hidden: true });
    picker.onchange = () => {
      this.#attach([...(picker.files ?? [])]);
      picker.value = "";
    };
    this.element = h("form", { className: "composer" }, this.#sender.element, this.#problems, this.#attached,
      h("div", { className: "box" }, picker,
        h("button", { type: "button", className: "plain attach", ariaLabel: words.attach, onclick: () => picker.click() }, "+"),
        this.#text, this.#stop, h("button", { className: "primary" }, words.send)));
    this.element.onsubmit = (event) => {
      event.preventDefault();
      this.#submit();
    };
    this.#sender.resume();
    requestAnimationFrame(() => this.#fitText());
  }

  /** @param {string} name the assistant's */
  setName(name) {
    this.#text.placeholder = words.messageTo(name);
  }

  /** @param {boolean} busy */
  setBusy(busy) {
    this.#stop.hidden = !busy;
  }

  reconnected() {
    if (this.#sawNoAnswer) this.#complain([]);
    this.#sender.send();
  }

  /** Sends a button's command at once, ahead of any upload. @param {string} line */
  async command(line) {
    if (matchMedia("(pointer: fine)").matches) this.#text.focus(); // the button may be about to go
    try {
      await ask(`groups/${this.#group}/messages`, "POST", formOf(newMessage(line, [])));
    } catch (error) {
      this.#complain([error]);
      this.#sawNoAnswer = !(error instanceof Refusal);
    }
  }

  /** @param {HTMLElement} zone */
  takeDrops(zone) {
    zone.ondragover = (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault(); // or the browser would leave the page for the file
      zone.classList.toggle("dropping", !this.element.hidden);
    };
    zone.ondragleave = () => zone.classList.remove("dropping");
    zone.ondrop = (event) => {
      zone.classList.remove("dropping");
      const items = [...(event.dataTransfer?.items ?? [])].filter((item) => item.kind === "file");
      if (items.length === 0) return;
      event.preventDefault();
      if (this.element.hidden) return;
      const folder = items.map((item) => item.webkitGetAsEntry()).find((entry) => entry?.isDirectory);
      if (folder) this.#complain([words.isFolder(folder.name)]);
      else this.#attach([...(event.dataTransfer?.files ?? [])]);
    };
  }

  /** @param {KeyboardEvent} event */
  #pressed(event) {
    if (event.isComposing || event.keyCode === 229) return; // Safari ends a composition before its Enter
    if (event.key === "Escape" && !this.#stop.hidden) this.command("/stop");
    // A phone's keyboard has no Shift+Enter for a new line.
    const plainSends = !event.shiftKey && !matchMedia("(pointer: coarse)").matches;
    if (event.key === "Enter" && (plainSends || event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      this.#submit();
    }
  }

  /** @param {ClipboardEvent} event */
  #pasted(event) {
    const data = event.clipboardData;
    // An office program adds a picture of the text that was copied.
    const isText = data?.types.includes("text/html") && data.types.includes("text/plain");
    if (!data?.files.length || isText) return;
    event.preventDefault();
    this.#attach([...data.files]);
  }

  /** @param {unknown[]} problems */
  #complain(problems) {
    this.#sawNoAnswer = false;
    fill(this.#problems, ...problems.map(problem));
  }

  #textChanged() {
    keep(`text.${this.#group}`, this.#text.value || undefined);
    this.#fitText();
  }

  #fitText() {
    if (CSS.supports("field-sizing", "content")) return;
    this.#text.style.height = "";
    if (this.#text.scrollHeight > 0) this.#text.style.height = `${this.#text.scrollHeight}px`;
  }

  /** Attaches the files that fit, and names the others. @param {File[]} files */
  #attach(files) {
    const problems = [];
    for (const file of files) {
      const bytes = [...this.#files.keys()].reduce((sum, other) => sum + other.size, file.size);
      if (this.#files.size >= this.#limits.files) problems.push(words.tooMany(file.name, this.#limits.files));
      else if (bytes > this.#limits.fileBytes) problems.push(words.tooLarge(file.name, this.#limits.fileBytes >> 20));
      else this.#addFile(file);
    }
    this.#complain(problems);
  }

  /** @param {File} file */
  #addFile(file) {
    const button = h("button", { type: "button", className: "file", ariaLabel: words.remove(file.name) }, `${file.name} ✕`);
    button.onclick = () => {
      this.#files.delete(file);
      button.remove();
      this.#text.focus();
    };
    this.#files.set(file, button);
    this.#attached.append(button);
    if (file.type.startsWith("image/")) preview(file).then((picture) => button.prepend(picture), () => {}); // the name will do
  }

  #submit() {
    const text = this.#text.value;
    const files = [...this.#files.keys()];
    if (!text.trim() && files.length === 0) return;
    if (new Blob([text.replaceAll("\n", "\r\n")]).size > this.#limits.textBytes) { // as a form sends it
      this.#complain([words.tooLong(this.#limits.textBytes >> 10)]);
      return;
    }
    const before = this.#takenBack;
    const isSame = before?.text === text && before.files.length === files.length && before.files.every((file) => this.#files.has(file));
    this.#sender.add(isSame ? before : newMessage(text, files));
    this.#takenBack = undefined;
    this.#text.value = "";
    this.#textChanged();
    this.#files.clear();
    fill(this.#attached);
    this.#complain([]);
    this.#sent();
  }

  /** Puts a message back in the box, before whatever was typed since. @param {Message} message @param {string} [reason] */
  #takeBack(message, reason) {
    this.#takenBack = message;
    this.#text.value = [message.text, this.#text.value].filter(Boolean).join("\n");
    this.#textChanged();
    for (const file of message.files) this.#addFile(file);
    this.#complain(reason ? [reason] : []);
    if (!reason) this.#text.focus();
  }
}

/** Draws a small copy of a picture. The content policy lets an img show only what Chela serves. @param {File} file */
async function preview(file) {
  const picture = await createImageBitmap(file);
  const width = Math.ceil(Math.min(3, picture.width / picture.height) * previewHeight);
  const canvas = h("canvas", { width, height: previewHeight });
  canvas.getContext("2d")?.drawImage(picture, 0, 0, (picture.width / picture.height) * previewHeight, previewHeight);
  picture.close();
  return canvas;
}
