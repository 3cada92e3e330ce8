// The one stream that feeds all windows.

import { withKey } from "../key.js";
import { ask } from "../server.js";

/**
 * @typedef {object} Listeners
 * @property {(overview: import("./wire.js").Overview) => void} overview
 * @property {(update: import("./wire.js").Update & {group: string}) => void} entries
 * @property {(news: {group: string, activity: import("./wire.js").Activity}) => void} activity
 * @property {(news: {group: string}) => void} gone the window's conversation is no longer stored
 * @property {() => void} open
 * @property {() => void} error
 */

/**
 * A browser has only six connections to one host. So of the hidden tabs only the
 * one that was used last stays connected, to count unread replies in its title.
 */
export class Feed {
  #listeners;
  #address = "";
  /** @type {EventSource | undefined} */
  #events;
  #tabs = new BroadcastChannel("feed");

  /** @param {Listeners} listeners */
  constructor(listeners) {
    this.#listeners = listeners;
    this.#tabs.onmessage = () => document.hidden && this.#events?.close();
    // A phone may have cut the connection without a word while the page was hidden.
    document.addEventListener("visibilitychange", () => document.hidden || this.#connect());
  }

  /** @param {string[]} windows each as GROUP:CONVERSATION */
  follow(windows) {
    this.#address = `/page/chats?${new URLSearchParams(windows.map((window) => ["group", window]))}`;
    if (this.#events || !document.hidden) this.#connect();
  }

  #connect() {
    this.#tabs.postMessage("connecting");
    this.#events?.close();
    const events = new EventSource(withKey(this.#address));
    this.#events = events;
    for (const name of /** @type {const} */ (["overview", "entries", "activity", "gone"])) {
      events.addEventListener(name, ({ data }) => this.#listeners[name](JSON.parse(data)));
    }
    events.onopen = this.#listeners.open;
    events.onerror = () => {
      this.#listeners.error();
      if (events.readyState !== EventSource.CLOSED) return; // the browser tries again by itself
      ask("login").catch(() => {}); // leads to the login page if the login has ended
      setTimeout(() => events === this.#events && this.#connect(), 3000);
    };
  }
}
