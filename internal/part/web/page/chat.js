// The chat section: which windows are open, and how many replies are unread.

import { Feed } from "./chat/feed.js";
import { ChatWindow } from "./chat/window.js";
import { h } from "./dom.js";
import { markWaiting } from "./nav.js";
import { keep, kept } from "./storage.js";
import { words } from "./words/chat.js";

/** @typedef {import("./chat/wire.js").Overview} Overview */

const maxWindows = 4;

/** @returns {import("./main.js").Section} */
export function chat() {
  return new Chat();
}

class Chat {
  /** The groups that have a window, from left to right. */
  #open = kept("windows", ["main"]);
  /** A closed window stays here, with the files that it is sending. @type {Map<string, ChatWindow>} */
  #windows = new Map();
  /** @type {Overview | undefined} */
  #overview;
  #visited = false;

  #stage = h("div", { className: "windows" });
  #offline = h("p", { className: "offline", role: "status", hidden: true }, words.offline);
  element = h("div", { className: "chat" }, this.#offline, this.#stage);

  #feed = new Feed({
    overview: (overview) => this.#takeOverview(overview),
    entries: (update) => this.#windows.get(update.group)?.showUpdate(update),
    activity: ({ group, activity }) => this.#windows.get(group)?.showActivity(activity),
    gone: ({ group }) => this.#open.includes(group) && this.#windows.get(group)?.showConversation(0),
    open: () => {
      this.#offline.hidden = true;
      for (const window of this.#windows.values()) window.reconnected();
    },
    error: () => (this.#offline.hidden = false),
  });

  constructor() {
    this.#follow();
    document.addEventListener("visibilitychange", () => this.#attend());
  }

  /** @param {AbortSignal} left */
  async enter(left) {
    this.#visited = true;
    this.#attend();
    this.#focus();
    left.addEventListener("abort", () => {
      this.#visited = false;
      this.#attend();
    });
  }

  /** A phone would open its keyboard. */
  #focus() {
    if (this.#visited && matchMedia("(pointer: fine)").matches) this.#stage.querySelector("textarea")?.focus();
  }

  #follow() {
    this.#feed.follow(this.#open.map((group) => `${group}:${ChatWindow.wantedBy(group)}`));
  }

  /** @param {Overview} overview */
  #takeOverview(overview) {
    const isFirst = !this.#overview;
    this.#overview = overview;
    this.#arrange(this.#open.filter((open) => overview.groups.some((group) => group.folder === open)));
    if (isFirst) this.#focus();
  }

  /** @param {string[]} wanted @param {string} [focus] the group whose picker gets the focus */
  #arrange(wanted, focus) {
    const overview = this.#overview;
    if (!overview) return;
    const before = this.#open;
    this.#open = wanted.length > 0 ? wanted : ["main"];
    const windows = this.#open.map((group) => this.#windowOf(group, overview));
    for (const [group, window] of this.#windows) {
      if (!this.#open.includes(group)) window.element.remove();
    }
    windows.forEach((window, i) => {
      if (!window.element.isConnected) window.insert(this.#stage, windows[i - 1]);
      window.showOverview(overview, this.#open, this.#open.length < maxWindows);
    });
    this.#attend();
    if (focus) this.#windows.get(focus)?.focusPicker();
    if (String(before) === String(this.#open)) return;
    keep("windows", this.#open);
    this.#follow();
  }

  /** @param {string} group @param {Overview} overview */
  #windowOf(group, overview) {
    const window = this.#windows.get(group) ?? new ChatWindow(group, overview.limits, {
      replace: (other) => this.#arrange(this.#open.with(this.#open.indexOf(group), other), other),
      add: (other) => this.#arrange([...this.#open, other], other),
      close: () => {
        const others = this.#open.filter((other) => other !== group);
        this.#arrange(others, others[0]);
      },
      follow: () => this.#follow(),
      countUnread: () => this.#countUnread(),
    });
    this.#windows.set(group, window);
    return window;
  }

  #attend() {
    for (const window of this.#windows.values()) window.attend(this.#visited && !document.hidden);
    this.#countUnread();
  }

  #countUnread() {
    const waiting = this.#overview?.groups.filter((group) => !this.#windows.get(group.folder)?.isBeingRead) ?? [];
    const unread = waiting.reduce((sum, group) => sum + group.unread, 0);
    markWaiting("chat", unread);
    document.title = unread > 0 ? `(${unread}) Chela` : "Chela";
  }
}
