// One chat: its messages, the run that is under way, and the box to write in.

import { badge, fill, h, problem, quiet, styled, when } from "./dom.js";
import { withKey } from "./key.js";
import { ask } from "./server.js";

/** @typedef {import("./dom.js").Styled} Styled */
/** @typedef {{name: string, url?: string}} Attachment */
/** @typedef {{key: string, at: string, sender: string, mine?: boolean, body?: Styled[], files?: Attachment[], subject?: string, choices?: {label: string, data: string}[], fate?: string}} Entry */
/** @typedef {{tool: string, about: string, state: string, result: string}} Step */
/** @typedef {{busy: boolean, subject: string, kept: number, draft: Styled[] | null, steps: Step[] | null}} Activity */

export class ChatWindow {
  #folder;
  /** Kept between updates, so that focus and selections are too. @type {Map<string, {entry: Entry, element: HTMLElement}>} */
  #shown = new Map();
  /** @type {Activity} */
  #activity = { busy: false, subject: "", kept: 0, draft: null, steps: null };
  /** @type {File[]} */
  #files = [];
  #sending = false;

  #entries = h("div", { role: "log" });
  #steps = h("div", { className: "steps" });
  #draft = h("div", { className: "text draft" });
  #working = h("p", { className: "working", role: "status", hidden: true }, "Working");
  #empty;
  #text = h("textarea", { rows: 1, ariaLabel: "Message" });
  #attached = h("div", { className: "files" });
  #problem = h("div");
  #stop = h("button", { type: "button", hidden: true, onclick: () => this.#command("/stop") }, "Stop");

  /** @param {string} folder @param {string} name the assistant's */
  constructor(folder, name) {
    this.#folder = folder;
    this.#text.placeholder = `Message ${name}`;
    this.#empty = h("div", { className: "empty", hidden: true },
      h("h2", {}, `Talk to ${name} in ${folder}`), quiet("This chat has the group’s memory, files and tasks. /help lists the commands."));
    this.log = h("div", { className: "log", tabIndex: 0, role: "group", ariaLabel: "Messages" },
      h("div", { className: "column" }, this.#empty, this.#entries, this.#draft, this.#working));
    this.composer = this.#makeComposer();
  }

  #makeComposer() {
    const picker = h("input", { type: "file", multiple: true, hidden: true });
    picker.onchange = () => {
      this.#attach([...this.#files, ...(picker.files ?? [])]);
      picker.value = "";
    };
    const form = h("form", { className: "composer" }, this.#problem, this.#attached,
      h("div", { className: "box" }, picker,
        h("button", { type: "button", className: "plain attach", ariaLabel: "Attach files", onclick: () => picker.click() }, "+"),
        this.#text, this.#stop, h("button", { className: "primary" }, "Send")));
    form.onsubmit = (event) => {
      event.preventDefault();
      this.#submit();
    };
    this.#text.onpaste = (event) => this.#attach([...this.#files, ...(event.clipboardData?.files ?? [])]);
    this.#text.onkeydown = (event) => {
      if (event.isComposing) return;
      if (event.key === "Escape" && this.#activity.busy) this.#command("/stop");
      if (event.key === "Enter" && !event.shiftKey) {
        event.preventDefault();
        form.requestSubmit();
      }
    };
    return form;
  }

  /** @param {File[]} files */
  #attach(files) {
    this.#files = files;
    fill(this.#attached, ...files.map((file) => h("button", {
      type: "button", className: "file", ariaLabel: `Remove ${file.name}`, onclick: () => this.#attach(files.filter((other) => other !== file)),
    }, `${file.name} ✕`)));
  }

  async #submit() {
    const text = this.#text.value;
    if (this.#sending || (!text.trim() && this.#files.length === 0)) return;
    this.#sending = true;
    if (await this.#post(text, this.#files)) {
      this.#text.value = this.#text.value.replace(text, ""); // more may have been typed since
      this.#attach([]);
      this.log.scrollTop = 0;
    }
    this.#sending = false;
  }

  /** @param {string} line */
  #command(line) {
    this.#text.focus(); // the button is about to go
    this.#post(line, []);
  }

  /** @param {string} text @param {File[]} files */
  async #post(text, files) {
    const form = new FormData();
    form.append("text", text);
    for (const file of files) form.append("file", file);
    try {
      await ask(`groups/${this.#folder}/messages`, "POST", form);
      fill(this.#problem);
      return true;
    } catch (error) {
      fill(this.#problem, problem(error));
      return false;
    }
  }

  /** @param {Entry[]} entries */
  showEntries(entries) {
    for (const [key, { entry, element }] of this.#shown) {
      const now = entries.find((other) => other.key === key);
      if (entry.choices && !now?.choices) element.querySelector(".approve")?.remove();
      if (now) continue;
      element.remove();
      this.#shown.delete(key);
    }
    entries.forEach((entry, i) => {
      const element = this.#shown.get(entry.key)?.element ?? this.#entries.appendChild(this.#makeEntry(entry));
      this.#shown.set(entry.key, { entry, element });
      element.classList.toggle("more", !!entry.subject && entry.subject === entries[i - 1]?.subject);
      element.querySelector(".fate")?.replaceChildren(entry.fate ?? "");
    });
    this.#empty.hidden = entries.length > 0;
  }

  /** @param {Entry} entry */
  #makeEntry({ mine, sender, at, body, files = [], choices, subject }) {
    const asks = subject?.startsWith("approval:");
    return h("article", { className: mine ? "mine" : asks ? "request" : "" },
      h("header", {}, h("b", {}, mine ? "You" : sender), when(at)),
      h("div", { className: "text" }, ...styled(body)),
      h("div", { className: "files" }, ...files.map(showFile)),
      h("small", { className: "fate" }),
      !!choices && h("div", { className: "approve" }, ...choices.map(({ label, data }, i) =>
        h("button", { className: i === 0 ? "primary" : "", onclick: () => this.#command(data) }, label))));
  }

  /** @param {Activity} activity */
  showActivity(activity) {
    if (JSON.stringify(activity.steps) !== JSON.stringify(this.#activity.steps)) {
      const opened = [...this.#steps.querySelectorAll("details")].map((details) => details.open);
      fill(this.#steps, ...(activity.steps ?? []).map((step, i) => showStep(step, opened[i])));
    }
    this.#activity = activity;
    while (this.#draft.childNodes.length > activity.kept) this.#draft.lastChild?.remove();
    for (const node of activity.draft ?? []) this.#draft.append(h("span", {}, ...styled([node])));
    this.#stop.hidden = this.#working.hidden = !activity.busy;
    const answer = [...this.#shown.values()].find(({ entry }) => entry.subject === activity.subject);
    this.#steps.hidden = !activity.busy && !answer;
    const above = answer?.element.querySelector(".text") ?? this.#draft;
    if (this.#steps.nextSibling !== above) above.before(this.#steps);
  }
}

/** @param {Step} step @param {boolean} open */
function showStep({ tool, about, state, result }, open) {
  return h("details", { open },
    h("summary", {}, h("b", {}, tool), h("code", {}, about), badge(state)),
    h("pre", {}, `${about}\n\n${result}`.trim()));
}

/** @param {Attachment} file */
function showFile({ name, url }) {
  if (!url) return h("span", { className: "file" }, name);
  const isPicture = /\.(png|jpe?g|gif|webp)$/i.test(name);
  return h("a", { className: "file", href: withKey(url), download: name }, isPicture && h("img", { src: withKey(url), alt: "" }), name);
}
