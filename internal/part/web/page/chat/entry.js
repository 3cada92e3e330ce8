// One message, or one step of the model's work.

import { fill, h } from "../dom.js";
import { withKey } from "../key.js";
import { words } from "../words/chat.js";
import { states } from "../words/states.js";
import { CallView } from "./call.js";
import { layOut } from "./markdown.js";
import { dayOf, timeOfDay } from "./time.js";

/** @typedef {import("./wire.js").Entry} Entry */

/** Entries of one sender that are closer than this share a header. */
const pause = 5 * 60 * 1000;

export class EntryView {
  #answer;
  #calls;
  #day = h("p", { className: "rule", hidden: true });
  #unread = h("p", { className: "rule unread", hidden: true }, words.unread);
  #files = h("div", { className: "files" });
  #fate = h("small", { className: "fate" });
  #choices = h("div", { className: "approve" });

  /** @param {Entry} entry @param {string} path of its conversation @param {(line: string) => void} answer sends a choice */
  constructor(entry, path, answer) {
    this.entry = entry;
    this.#answer = answer;
    this.#day.textContent = dayOf(entry.at);
    this.#calls = (entry.calls ?? []).map((call) =>
      new CallView(call, `${path}/call?${new URLSearchParams({ at: String(entry.at), call: call.id })}`));
    this.article = h("article", { className: entry.mine ? "mine" : entry.person ? "person" : entry.request ? "request" : "" },
      h("header", {}, h("b", {}, entry.mine ? words.you : entry.sender), timeOfDay(entry.at)),
      entry.person ? h("div", { className: "text" }, entry.text) : h("div", { className: "prose" }, ...(entry.body ?? []).map(layOut)),
      h("div", { className: "steps" }, ...this.#calls.map((call) => call.element)),
      this.#files, this.#fate, this.#choices);
    this.element = h("div", {}, this.#day, this.#unread, this.article);
    this.#showFiles();
    this.#showChoices();
    this.update(entry);
  }

  /** Shows what can change about an entry. @param {Entry} entry */
  update(entry) {
    const before = this.entry;
    this.entry = entry;
    if (JSON.stringify(entry.files) !== JSON.stringify(before.files)) this.#showFiles();
    if (before.choices && !entry.choices) this.#showChoices();
    this.#fate.textContent = entry.fate ? (states[entry.fate] ?? entry.fate) : "";
    entry.calls?.forEach((call, i) => this.#calls[i].update(call));
  }

  /** @param {Entry | undefined} previous @param {boolean} isFirstUnread */
  follow(previous, isFirstUnread) {
    const { at, sender, person, request } = this.entry;
    this.#day.hidden = !!previous && new Date(previous.at).toDateString() === new Date(at).toDateString();
    this.#unread.hidden = !isFirstUnread;
    const goesOn = previous?.sender === sender && previous.person === person && at - previous.at < pause;
    this.article.classList.toggle("more", goesOn && this.#day.hidden && !request && !previous.request && !isFirstUnread);
  }

  /** @param {Record<string, import("./wire.js").LiveCall> | undefined} calls of this step, while the run is at it */
  showLive(calls) {
    for (const call of this.#calls) call.showLive(calls);
  }

  #showFiles() {
    fill(this.#files, ...(this.entry.files ?? []).map(showFile));
  }

  #showChoices() {
    fill(this.#choices, ...(this.entry.choices ?? []).map(({ label, data }, i) =>
      h("button", { className: i === 0 ? "primary" : "", onclick: () => this.#answer(data) }, label)));
  }
}

/** @param {import("./wire.js").SentFile} file */
function showFile({ name, url }) {
  if (!url) return h("span", { className: "file" }, name);
  const picture = /\.(png|jpe?g|gif|webp)$/i.test(name) && h("img", { loading: "lazy", src: withKey(url), alt: "" });
  return h("a", { className: "file", href: withKey(url), download: name }, picture, name);
}
