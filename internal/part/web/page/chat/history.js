// A group's conversations on every channel, and the search in them.

import { fill, h, problem, quiet } from "../dom.js";
import { ask } from "../server.js";
import { words } from "../words/chat.js";
import { shortTime } from "./time.js";

/** @typedef {import("./wire.js").Row} Row */

const typingPause = 200;

/** @param {import("./wire.js").Place} place */
export function nameOf({ channel, chat, thread }) {
  if (channel === "") return words.terminal;
  if (channel === "web") return thread ? "API" : words.webPage;
  return [channel[0].toUpperCase() + channel.slice(1), chat].filter(Boolean).join(" · ");
}

export class History {
  #group;
  #pick;
  #current = 0;
  /** @type {Row[]} */
  #rows = [];
  /** Counts the requests, so that a slow answer cannot replace a later one. */
  #asked = 0;
  #timer = 0;

  #search = h("input", { type: "search", ariaLabel: words.search, placeholder: words.search });
  #list = h("ul");
  #status = h("div", { role: "status" });
  #more = h("button", { hidden: true, onclick: () => this.#loadMore() }, words.more);
  element = h("aside", { className: "history", ariaLabel: words.conversations, hidden: true },
    this.#search, h("div", { className: "rows" }, this.#list, this.#status, this.#more));

  /** @param {string} group @param {(conversation: number, at?: number) => void} pick */
  constructor(group, pick) {
    this.#group = group;
    this.#pick = pick;
    this.#search.oninput = () => this.#soon(() => this.#load(0));
  }

  get isOpen() {
    return !this.element.hidden;
  }

  /** @param {boolean} open */
  show(open) {
    this.element.hidden = !open;
    if (open) this.#load(0);
  }

  /** Marks the conversation that the window shows, which has just gone on. @param {number} conversation */
  showCurrent(conversation) {
    this.#current = conversation;
    this.#markCurrent();
    const isBrowsing = this.#search.value !== "" || this.#list.parentElement?.scrollTop !== 0;
    if (this.isOpen && !isBrowsing) this.#soon(() => this.#load(0));
  }

  /** @param {() => void} work */
  #soon(work) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(work, typingPause);
  }

  async #loadMore() {
    const before = this.#rows.length;
    await this.#load(before);
    this.#list.querySelectorAll("button")[Math.min(before, this.#rows.length - 1)]?.focus();
  }

  /** @param {number} skip how many rows stay */
  async #load(skip) {
    const asked = ++this.#asked;
    const search = this.#search.value.trim();
    try {
      const { rows, more } = await ask(`groups/${this.#group}/conversations?${new URLSearchParams({ search, skip: String(skip) })}`);
      if (asked !== this.#asked) return;
      this.#showRows([...this.#rows.slice(0, skip), ...rows], search !== "");
      this.#more.hidden = !more;
    } catch (error) {
      fill(this.#status, problem(error));
    }
  }

  /** @param {Row[]} rows @param {boolean} areMessages */
  #showRows(rows, areMessages) {
    const focused = [...this.#list.querySelectorAll("button")].findIndex((button) => button === document.activeElement);
    this.#rows = rows;
    fill(this.#list, ...rows.map(({ conversation, place, text, at }) => h("li", {},
      h("button", { value: String(conversation), onclick: () => this.#pick(conversation, areMessages ? at : undefined) },
        h("span", {}, text || words.untitled),
        h("small", {}, h("span", {}, nameOf(place)), shortTime(at))))));
    fill(this.#status, rows.length === 0 && quiet(areMessages ? words.nothingFound : words.noConversations));
    this.#list.querySelectorAll("button")[focused]?.focus();
    this.#markCurrent();
  }

  #markCurrent() {
    for (const button of this.#list.querySelectorAll("button")) {
      button.ariaCurrent = this.#search.value === "" && Number(button.value) === this.#current ? "true" : null;
    }
  }
}
