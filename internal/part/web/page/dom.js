// What every section builds with. Text only ever becomes a text node.

import { locale } from "./language.js";
import { states } from "./words/states.js";

/** @typedef {Node | string | false | undefined} Child */

/**
 * Makes an element.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} [properties]
 * @param {...Child} children
 */
export function h(tag, properties, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  fill(element, ...children);
  return element;
}

/** @param {Element} element @param {...Child} children */
export function fill(element, ...children) {
  element.replaceChildren(...children.filter((child) => child !== false && child !== undefined));
}

/** @param {string} text */
export const quiet = (text) => h("p", { className: "quiet" }, text);

/** @param {unknown} error */
export const problem = (error) => h("p", { className: "problem", role: "alert" }, error instanceof Error ? error.message : String(error));

const tones = {
  good: ["ok", "healthy", "active", "done", "answered", "allowed"],
  warn: ["warning", "waiting", "waiting for the model", "not sent yet", "too old to act on"],
  bad: ["broken", "down", "failed", "failing", "missed", "not delivered", "model error", "budget spent", "set aside", "blocked"],
};

/** @param {string} state */
export function badge(state) {
  const tone = Object.entries(tones).find(([, own]) => own.includes(state))?.[0] ?? "";
  return h("span", { className: `badge ${tone}` }, states[state] ?? state);
}

/** Shows a time, with its day and year unless they are today's. @param {string | undefined} iso */
export function when(iso) {
  if (!iso) return "";
  const date = new Date(iso);
  const day = date.toDateString() === new Date().toDateString() ? {} : /** @type {const} */ ({ month: "short", day: "numeric" });
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return h("time", { dateTime: iso }, date.toLocaleString(locale, { year, ...day, hour: "numeric", minute: "2-digit" }));
}
