// What the sections other than the chat are built with.

import { fill, h, problem, quiet } from "./dom.js";
import { ask } from "./server.js";
import { words } from "./words/frame.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {(path: string, method: string, content?: object) => Promise<{notice?: string}>} Change asks Chela, and draws a view again */

/** @param {string} title @param {string} about @param {...Child} children */
export function sheet(title, about, ...children) {
  return h("div", { className: "sheet" }, h("header", {}, h("h1", {}, title), quiet(about)), ...children);
}

/** @param {string} title @param {...Child} children */
export function card(title, ...children) {
  return h("section", { className: "card", ariaLabel: title }, h("h2", {}, title), ...children);
}

/**
 * One thing in a list. On a narrow screen its badges and buttons go below its text.
 * @param {string} name for a screen reader, since every row has the same buttons
 * @param {Child[]} text
 * @param {...Child} controls
 */
export function row(name, text, ...controls) {
  return h("div", { className: "row", role: "group", ariaLabel: name },
    h("div", { className: "what" }, ...text),
    h("div", { className: "controls" }, ...controls));
}

/** A line of small facts. @param {...Child} parts */
export function facts(...parts) {
  return h("small", {}, ...parts.filter(Boolean).flatMap((part, i) => (i === 0 ? [part] : [" · ", part])));
}

/** @param {string[]} headings @param {Child[][]} rows */
export function table(headings, rows) {
  const head = h("thead", {}, h("tr", {}, ...headings.map((heading) => h("th", { scope: "col" }, heading))));
  const body = h("tbody", {}, ...rows.map((cells) => h("tr", {}, ...cells.map((cell) => h("td", {}, cell)))));
  return h("div", { className: "scroll" }, h("table", {}, head, body));
}

/** @param {[value: string, label: string][]} choices */
export function options(choices) {
  return choices.map(([value, label]) => h("option", { value }, label));
}

/** @param {string} label @param {HTMLElement} control @param {Child} [hint] */
export function field(label, control, hint) {
  return h("div", { className: "field" }, h("label", {}, h("span", {}, label), control), hint && h("small", {}, hint));
}

/** Where the result of a button is told. */
export const news = h("div", { className: "news", role: "status" });

/** @param {Child} message */
export function announce(message) {
  fill(news, message, message && h("button", { type: "button", onclick: () => fill(news) }, words.close));
}

/** Shows what the owner still has to do after a change, if anything. @param {{notice?: string} | void} result */
export function announceNotice(result) {
  announce(result?.notice !== undefined && h("p", { className: "text" }, result.notice));
}

/**
 * A button that tells of its failure, and ignores presses while it works.
 * @param {string} id by which it gets the focus back when its list is drawn again
 * @param {string} label
 * @param {() => unknown} act
 */
export function button(id, label, act) {
  const element = h("button", { type: "button", id }, label);
  element.onclick = async () => {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await act();
    } catch (error) {
      announce(problem(error));
    }
    element.ariaBusy = null;
  };
  return element;
}

/**
 * Returns a function that loads data and shows it, unless it has been called again meanwhile.
 * @template Data
 * @param {() => Promise<Data>} load
 * @param {(data: Data) => void} show
 */
export function newestOnly(load, show) {
  let calls = 0;
  return async () => {
    const mine = ++calls;
    const data = await load();
    if (mine === calls) show(data);
  };
}

/**
 * A part of a section that shows what Chela says. It is drawn again only when that has changed.
 * @template Data
 * @param {() => Promise<Data>} load
 * @param {(data: Data, change: Change) => Child[]} draw
 */
export function view(load, draw) {
  const element = h("div", { className: "stack", tabIndex: -1 });
  let shown = "";
  const refresh = newestOnly(load, (data) => {
    const version = new Date().toDateString() + JSON.stringify(data); // today's times are shown without their day
    if (version === shown) return;
    shown = version;
    const focused = element.contains(document.activeElement) ? document.activeElement : null;
    fill(element, ...draw(data, change));
    if (focused) (document.getElementById(focused.id) ?? element).focus({ preventScroll: true });
  });

  /** @type {Change} */
  async function change(path, method, content) {
    const result = await ask(path, method, content);
    await Promise.allSettled([refresh()]); // the change is made, whether or not it can be shown
    return result;
  }

  return { element, refresh };
}
