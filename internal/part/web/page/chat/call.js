// One tool call. Its output is shown while it runs, and all of it is asked for when it is opened.

import { fill, h, problem, quiet } from "../dom.js";
import { ask } from "../server.js";
import { words } from "../words/chat.js";
import { codeBlock } from "./markdown.js";

/** @typedef {import("./wire.js").Call} Call */
/** @typedef {import("./wire.js").WholeCall} WholeCall */

const tones = { running: "warn", done: "good", failed: "bad", waiting: "", unknown: "" };

export class CallView {
  #call;
  #path;
  #about = h("code");
  #state = h("span");
  #content = h("div", { className: "content" });
  #output = h("pre", { className: "output", tabIndex: 0, ariaLive: "off", hidden: true });
  #details;

  /** @param {Call} call @param {string} path of the whole call */
  constructor(call, path) {
    this.#call = call;
    this.#path = path;
    this.#about.textContent = call.about;
    this.#details = h("details", { ontoggle: () => this.#load(true) },
      h("summary", {}, h("b", {}, call.tool), this.#about, this.#state), this.#content);
    this.element = h("div", { className: "call" }, this.#details, this.#output);
  }

  /** @param {Call} call */
  update(call) {
    const hasEnded = call.state !== this.#call.state;
    this.#call = call;
    if (hasEnded) this.#load(false);
  }

  /** @param {Record<string, import("./wire.js").LiveCall> | undefined} calls of its step, while the run is at that */
  showLive(calls) {
    const live = this.#call.state ? undefined : calls?.[this.#call.id];
    const state = this.#call.state ?? live?.state ?? (calls ? "waiting" : "unknown");
    if (this.#state.textContent !== words.callStates[state]) {
      this.#state.className = `badge ${tones[state]}`;
      this.#state.textContent = words.callStates[state];
    }
    const output = live?.output ?? "";
    if (output === this.#output.textContent) return;
    const wasAtEnd = this.#output.scrollHeight - this.#output.scrollTop - this.#output.clientHeight < 8;
    this.#output.hidden = output === "";
    this.#output.textContent = output;
    if (wasAtEnd) this.#output.scrollTop = this.#output.scrollHeight;
  }

  /** @param {boolean} justOpened */
  async #load(justOpened) {
    if (!this.#details.open) return;
    try {
      const hadEnded = !!this.#call.state;
      const /** @type {WholeCall} */ whole = await ask(this.#path);
      if (hadEnded !== !!this.#call.state) return; // a later request has the result
      if (justOpened) this.element.dispatchEvent(new Event("unfold", { bubbles: true }));
      this.#about.textContent = whole.about;
      fill(this.#content,
        whole.arguments && codeBlock(words.arguments, whole.arguments.trimEnd()),
        whole.diff && showDiff(whole.diff),
        whole.result ? codeBlock(words.result, whole.result) : hadEnded && quiet(words.noText));
    } catch (error) {
      fill(this.#content, problem(error));
    }
  }
}

/** @param {NonNullable<WholeCall["diff"]>} lines */
function showDiff(lines) {
  return h("pre", { className: "diff", tabIndex: 0 }, ...lines.map(({ Mark, Text }) =>
    h(Mark === "+" ? "ins" : Mark === "-" ? "del" : "span", {}, Mark === "@" ? "⋯" : `${Mark} ${Text}`)));
}
