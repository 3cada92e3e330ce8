// One group's window: its header, its list of conversations, one of them, and the box to write in.

import { fill, h } from "../dom.js";
import { icon } from "../nav.js";
import { ask } from "../server.js";
import { keep, kept } from "../storage.js";
import { words } from "../words/chat.js";
import { Composer } from "./composer.js";
import { History, nameOf } from "./history.js";
import { Transcript } from "./transcript.js";

/**
 * What a window asks of the section.
 * @typedef {object} Desk
 * @property {(group: string) => void} replace
 * @property {(group: string) => void} add
 * @property {() => void} close
 * @property {() => void} follow the window wants another conversation
 * @property {() => void} countUnread
 */

/** @param {string} label @param {string} outline @param {() => void} onclick */
function iconButton(label, outline, onclick) {
  return h("button", { className: "plain icon", ariaLabel: label, title: label, onclick }, icon(outline));
}

export class ChatWindow {
  #group;
  #desk;
  #seen = 0;
  #attended = false;
  #inSight = false;
  #writable = false;
  /** The first group that has no window. @type {string | undefined} */
  #spare;

  #transcript;
  #history;
  #composer;
  #picker = h("select", { ariaLabel: words.group });
  #model = h("span", { className: "quiet model" });
  #toggle = iconButton(words.conversations, "M4 6h16M4 12h16M4 18h10", () => this.#showHistory(!this.#history.isOpen));
  #new = iconButton(words.newConversation, "M11 5H5v14h14v-6M10 14l1-4 7-7 3 3-7 7z", () => this.#startNew());
  #add = iconButton(words.addWindow, "M3 5h18v14H3zM11 5v14M14 12h4M16 10v4", () => this.#spare && this.#desk.add(this.#spare));
  #close;
  #where = h("span", { className: "quiet" });
  #readOnly = h("footer", { className: "read-only", hidden: true },
    this.#where, h("button", { onclick: () => this.#backToCurrent() }, words.backToCurrent));

  /**
   * Returns the conversation that a group's window shows. 0 is the one that the page writes to.
   * @param {string} group
   */
  static wantedBy(group) {
    return Number(sessionStorage.getItem(`conversation.${group}`));
  }

  /** @param {string} group @param {import("./wire.js").Limits} limits @param {Desk} desk */
  constructor(group, limits, desk) {
    this.#group = group;
    this.#desk = desk;
    this.#composer = new Composer(group, limits, () => this.#transcript.showEnd());
    this.#transcript = new Transcript(group, limits, { answer: (line) => this.#composer.command(line), moved: () => this.#markSeen() });
    this.#history = new History(group, (conversation, at) => this.#pick(conversation, at));
    this.#close = iconButton(words.close(group), "M6 6l12 12M18 6L6 18", desk.close);
    this.#add.classList.add("add");
    this.#picker.onchange = () => desk.replace(this.#picker.value);

    this.element = h("section", { className: "window", ariaLabel: words.chatWith(group) },
      h("header", {}, this.#toggle, this.#picker, this.#model, this.#new, this.#add, this.#close),
      h("div", { className: "panels" }, this.#history.element,
        h("div", { className: "talk" }, this.#transcript.element, this.#composer.element, this.#readOnly)));
    this.#composer.takeDrops(this.element);
    this.#history.element.onkeydown = (event) => {
      if (event.key !== "Escape" || event.isComposing) return;
      this.#showHistory(false);
      this.#toggle.focus();
    };
    this.#showHistory(kept(`history.${group}`, false));
    new IntersectionObserver((changes) => {
      this.#inSight = changes[changes.length - 1].intersectionRatio >= 0.5;
      this.#markSeen();
    }, { threshold: 0.5 }).observe(this.#transcript.element);
  }

  /** @param {HTMLElement} stage @param {ChatWindow} [neighbour] on the left */
  insert(stage, neighbour) {
    if (neighbour) neighbour.element.after(this.element);
    else stage.prepend(this.element);
    this.#transcript.holdPlace();
  }

  focusPicker() {
    this.#picker.focus();
  }

  /** @param {import("./wire.js").Overview} overview @param {string[]} open @param {boolean} hasRoom for another window */
  showOverview({ name, groups }, open, hasRoom) {
    const free = groups.filter(({ folder }) => folder === this.#group || !open.includes(folder));
    const others = free.filter(({ folder }) => folder !== this.#group);
    const options = free.map(({ folder, unread }) =>
      h("option", { value: folder }, unread > 0 && folder !== this.#group ? words.withUnread(folder, unread) : folder));
    // A picker that is open would close.
    if (options.map((option) => option.text).join("") !== this.#picker.textContent) fill(this.#picker, ...options);
    this.#picker.value = this.#group;
    this.#picker.classList.toggle("news", others.some(({ unread }) => unread > 0));
    this.#spare = others[0]?.folder;
    this.#add.hidden = !hasRoom || !this.#spare;
    this.#close.hidden = open.length === 1;

    const own = free.find(({ folder }) => folder === this.#group);
    if (!own) return;
    this.#model.textContent = own.model;
    this.#seen = own.seen;
    if (own.unread > 0 && !this.isBeingRead) this.#transcript.markUnreadAfter(own.seen);
    this.#composer.setName(name);
    this.#transcript.setName(name);
  }

  /** @param {import("./wire.js").Update} update */
  showUpdate({ conversation, place, writable, excerpt }) {
    this.#writable = writable;
    this.#composer.element.hidden = !writable;
    this.#readOnly.hidden = writable;
    this.#where.textContent = place.channel === "web" && !place.thread ? words.ended : words.heldIn(nameOf(place));
    this.#transcript.receive(conversation, excerpt, place.channel === "web" && !place.thread);
    this.#history.showCurrent(conversation);
    if (writable && ChatWindow.wantedBy(this.#group) !== 0) this.showConversation(0); // so that it follows /new
  }

  /** @param {import("./wire.js").Activity} activity */
  showActivity(activity) {
    this.#transcript.showActivity(activity);
    this.#composer.setBusy(activity.busy);
  }

  /** @param {number} conversation */
  showConversation(conversation) {
    sessionStorage.setItem(`conversation.${this.#group}`, String(conversation));
    this.#desk.follow();
  }

  reconnected() {
    this.#composer.reconnected();
  }

  /** @param {boolean} attended the owner has the chat section before them */
  attend(attended) {
    this.#attended = attended;
    this.#markSeen();
  }

  get isBeingRead() {
    return this.#attended && this.#inSight && this.#writable && this.#transcript.isAtEnd;
  }

  #markSeen() {
    const part = this.#transcript.lastPart;
    if (this.isBeingRead && part > this.#seen) {
      this.#seen = part;
      ask(`groups/${this.#group}/seen`, "POST", { part }).catch(() => {}); // the next overview says that it is still unread
    }
    this.#desk.countUnread();
  }

  /** @param {boolean} open */
  #showHistory(open) {
    keep(`history.${this.#group}`, open);
    this.#toggle.ariaExpanded = String(open);
    this.#history.show(open);
  }

  /** In a narrow window the list covers the conversation. */
  #uncover() {
    if (this.#transcript.element.offsetParent) return;
    this.#showHistory(false);
    this.#transcript.element.focus();
  }

  /** @param {number} conversation @param {number} [at] the time of a message to show */
  #pick(conversation, at) {
    this.#uncover();
    this.#transcript.aimAt(conversation, at);
    this.showConversation(conversation);
  }

  #backToCurrent() {
    this.#transcript.element.focus(); // the button is about to go
    this.showConversation(0);
  }

  #startNew() {
    this.#uncover();
    if (!this.#writable) this.showConversation(0);
    this.#transcript.showEnd();
    this.#composer.command("/new");
  }
}
