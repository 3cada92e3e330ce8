// The entries of one conversation. The stream brings the latest, and others are asked for.

import { fill, h, problem, quiet } from "../dom.js";
import { ask } from "../server.js";
import { words } from "../words/chat.js";
import { EntryView } from "./entry.js";
import { layOut } from "./markdown.js";
import { Scroller } from "./scroller.js";

/** @typedef {import("./wire.js").Excerpt} Excerpt */
/** @typedef {import("./wire.js").Activity} Activity */

const day = 24 * 60 * 60 * 1000;

export class Transcript {
  #group;
  #limits;
  #owner;
  #conversation = -1;
  #onPage = false;
  /** All that is known of the conversation, by key. @type {Map<string, EntryView>} */
  #views = new Map();
  /** Those from #from to just before #to, in order. @type {EntryView[]} */
  #shown = [];
  #from = 0;
  #to = Infinity;
  /** The stream has brought every entry from #streamedFrom to #streamedThrough. */
  #streamedFrom = 0;
  #streamedThrough = -1;
  /** A message that a search has found, until the stream brings its conversation. @type {{conversation: number, at?: number} | undefined} */
  #aim;
  /** False until the conversation is shown where the owner left it. */
  #isPlaced = false;
  #unreadAfter = Infinity;
  /** @type {Activity} */
  #activity = { busy: false, kept: 0, draft: null, calls: null };

  #empty = h("div", { className: "empty", hidden: true });
  #earlier = h("button", { className: "page", hidden: true, onclick: () => this.#loadEarlier() }, words.earlier);
  #pruned = h("small", { className: "page", hidden: true });
  #entries = h("div", { role: "log" });
  #later = h("button", { className: "page", hidden: true, onclick: () => this.#loadLater() }, words.later);
  #draft = h("div", { className: "prose draft" });
  #working = h("p", { className: "working", role: "status", hidden: true }, words.working);
  #problem = h("div", { className: "floating" });
  #toEnd = h("button", { hidden: true, onclick: () => this.#jumpToEnd() }, words.toEnd);
  #scroller;

  /**
   * @param {string} group
   * @param {import("./wire.js").Limits} limits
   * @param {{answer: (line: string) => void, moved: () => void}} owner
   */
  constructor(group, limits, owner) {
    this.#group = group;
    this.#limits = limits;
    this.#owner = owner;
    this.#pruned.textContent = words.pruned(limits.keptDays);
    const column = h("div", { className: "column" },
      this.#empty, this.#earlier, this.#pruned, this.#entries, this.#later, this.#draft, this.#working);
    this.element = h("div", { className: "log", tabIndex: 0, role: "group", ariaLabel: words.messages },
      column, h("div", { className: "overlay" }, this.#problem, this.#toEnd));
    this.#scroller = new Scroller(this.element, column, {
      shown: () => this.#shown, hasEnd: () => this.#to === Infinity, moved: () => this.#moved(),
    });
  }

  get isAtEnd() {
    return this.#isPlaced && !this.#scroller.anchor;
  }

  /** The last part of the outbox that is shown, or 0. */
  get lastPart() {
    return this.#shown.findLast((view) => view.entry.part)?.entry.part ?? 0;
  }

  /** @param {string} name the assistant's */
  setName(name) {
    fill(this.#empty, h("h2", {}, words.talkTo(name, this.#group)), quiet(words.aboutChat));
  }

  /** @param {number} part the last that was read */
  markUnreadAfter(part) {
    this.#unreadAfter = part;
  }

  holdPlace() {
    this.#scroller.hold();
  }

  /** Says where a conversation opens. Without a time, that is its end. @param {number} conversation @param {number} [at] */
  aimAt(conversation, at) {
    this.#aim = { conversation, at };
  }

  showEnd() {
    this.#unreadAfter = Infinity;
    this.#goTo(undefined);
  }

  #jumpToEnd() {
    this.element.focus(); // the button is about to go
    this.#goTo(undefined);
  }

  /** Takes in what the stream has brought. @param {number} conversation @param {Excerpt} excerpt @param {boolean} onPage */
  receive(conversation, { from, entries }, onPage) {
    const isAimedAt = this.#aim?.conversation === conversation;
    const isNew = conversation !== this.#conversation;
    if (isNew) this.#reset(conversation, onPage);
    const hasGap = from > this.#streamedThrough;
    if (hasGap) this.#streamedFrom = from;
    for (const entry of entries) {
      this.#viewOf(entry).update(entry);
      this.#streamedThrough = Math.max(this.#streamedThrough, entry.at);
    }
    this.#streamedThrough = Math.max(this.#streamedThrough, from);

    if (isAimedAt) {
      const at = this.#aim?.at;
      this.#aim = undefined;
      this.#goTo(at ? { at, offset: 60, found: true } : undefined);
    } else if (isNew) {
      this.#goTo(this.#keptAnchor());
    } else if (hasGap) {
      this.#goTo(this.#scroller.anchor);
    } else if (this.#isPlaced) {
      this.#render();
    }
  }

  /** @param {number} conversation @param {boolean} onPage */
  #reset(conversation, onPage) {
    this.#conversation = conversation;
    this.#onPage = onPage;
    this.#views.clear();
    this.#shown = [];
    this.#streamedThrough = -1;
    this.#isPlaced = false;
    fill(this.#entries);
  }

  get #path() {
    return `groups/${this.#group}/conversations/${this.#conversation}`;
  }

  /** @param {import("./wire.js").Entry} entry */
  #viewOf(entry) {
    const view = this.#views.get(entry.key) ?? new EntryView(entry, this.#path, this.#owner.answer);
    this.#views.set(entry.key, view);
    return view;
  }

  /** Asks for an excerpt. It returns nothing if that fails, or the window has moved on. @param {string} query */
  async #load(query) {
    const path = this.#path;
    try {
      const /** @type {Excerpt} */ excerpt = await ask(`${path}?${query}`);
      if (path !== this.#path) return undefined;
      for (const entry of excerpt.entries) this.#viewOf(entry);
      fill(this.#problem);
      return excerpt;
    } catch (error) {
      fill(this.#problem, problem(error));
      return undefined;
    }
  }

  /** @param {number} to the end of the last excerpt that is shown */
  #endAt(to) {
    this.#to = to === 0 || to >= this.#streamedFrom ? Infinity : to;
  }

  /** Shows an entry with those around it, or the end. @param {import("./scroller.js").Anchor | undefined} anchor */
  async #goTo(anchor) {
    if (!anchor || anchor.at >= this.#streamedFrom) return this.#show({ from: this.#streamedFrom, to: 0 }, anchor);
    const conversation = this.#conversation;
    const [before, after] = await Promise.all([this.#load(`to=${anchor.at + 1}`), this.#load(`from=${anchor.at + 1}`)]);
    if (before && after) this.#show({ from: before.from, to: after.to }, anchor);
    else if (conversation === this.#conversation) this.#goTo(undefined);
  }

  /** @param {{from: number, to: number}} period @param {import("./scroller.js").Anchor | undefined} anchor */
  #show({ from, to }, anchor) {
    this.#from = from;
    this.#endAt(to);
    this.#scroller.anchor = anchor;
    this.#isPlaced = true;
    this.#render();
  }

  async #loadEarlier() {
    const excerpt = await this.#load(`to=${this.#from}`);
    if (!excerpt) return;
    this.#scroller.anchorHere();
    this.#from = excerpt.from;
    if (this.#from === 0) this.element.focus(); // the button is about to go
    this.#render();
  }

  async #loadLater() {
    if (this.#to === Infinity) return;
    const excerpt = await this.#load(`from=${this.#to}`);
    if (!excerpt) return;
    this.#endAt(excerpt.to);
    if (this.#to === Infinity) this.element.focus();
    this.#render();
  }

  #render() {
    const shown = [...this.#views.values()].filter(({ entry }) => entry.at >= this.#from && entry.at < this.#to);
    shown.sort((a, b) => a.entry.at - b.entry.at);
    // Entries that stay are not moved, so that they keep the focus and what is selected.
    for (const view of this.#shown) {
      if (view.entry.at < this.#from || view.entry.at >= this.#to) view.element.remove();
    }
    const firstUnread = shown.find(({ entry }) => (entry.part ?? 0) > this.#unreadAfter);
    shown.forEach((view, i) => {
      const previous = shown[i - 1];
      if (view.element.parentNode !== this.#entries) {
        if (previous) previous.element.after(view.element);
        else this.#entries.prepend(view.element);
      }
      view.follow(previous?.entry, view === firstUnread);
    });
    this.#shown = shown;
    this.#empty.hidden = shown.length > 0;
    this.#earlier.hidden = this.#from === 0;
    this.#later.hidden = this.#to === Infinity;
    this.#pruned.hidden = !this.#onPage || !(shown[0]?.entry.at < Date.now() - this.#limits.keptDays * day);
    this.#showWork();
  }

  /** @param {Activity} activity */
  showActivity(activity) {
    this.#activity = activity;
    while (this.#draft.children.length > activity.kept) this.#draft.lastChild?.remove();
    this.#draft.append(...(activity.draft ?? []).map((block) => h("div", {}, layOut(block))));
    this.#showWork();
  }

  #showWork() {
    const isLive = this.#activity.busy && this.#to === Infinity;
    this.#draft.hidden = !isLive;
    this.#working.hidden = !isLive;
    const steps = this.#shown.filter(({ entry }) => entry.calls);
    for (const step of steps) step.showLive(isLive && step === steps.at(-1) ? (this.#activity.calls ?? {}) : undefined);
    this.#scroller.hold();
  }

  // The place is kept for each tab, since two tabs can show different parts of a conversation.
  #moved() {
    if (!this.#isPlaced) return;
    const anchor = this.#scroller.anchor;
    this.#toEnd.hidden = !anchor;
    sessionStorage.setItem(`place.${this.#group}`, JSON.stringify({ conversation: this.#conversation, anchor }));
    this.#owner.moved();
  }

  /** @returns {import("./scroller.js").Anchor | undefined} */
  #keptAnchor() {
    const { conversation, anchor } = JSON.parse(sessionStorage.getItem(`place.${this.#group}`) ?? "{}");
    return conversation === this.#conversation ? anchor : undefined;
  }
}
