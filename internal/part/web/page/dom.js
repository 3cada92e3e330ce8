// What every section builds with. Text only ever becomes a text node.

import { locale } from "./language.js";

/** @typedef {Node | string | false | undefined} Child */
/** @typedef {{text?: string, tag?: "strong" | "em" | "s" | "code" | "pre" | "blockquote" | "a", href?: string, children?: Styled[]}} Styled */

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

/** Shows Markdown that Chela has parsed. @param {Styled[] | null | undefined} nodes @returns {Child[]} */
export function styled(nodes) {
  return (nodes ?? []).map(({ text = "", tag, href = "", children }) => {
    if (tag === "a") return link(href, ...styled(children));
    return tag ? h(tag, {}, ...styled(children)) : text;
  });
}

/** @param {string} href @param {...Child} label */
function link(href, ...label) {
  return h("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, ...label);
}

/** @param {string} title @param {string} about @param {...Child} children */
export function sheet(title, about, ...children) {
  return h("div", { className: "sheet" }, h("header", {}, h("h1", {}, title), h("p", { className: "quiet" }, about)), ...children);
}

/** @param {string} title @param {...Child} children */
export function card(title, ...children) {
  return h("section", { className: "card" }, h("h2", {}, title), ...children);
}

/** @param {string[]} headings @param {Child[][]} rows @param {string} ifEmpty */
export function table(headings, rows, ifEmpty) {
  if (rows.length === 0) return quiet(ifEmpty);
  const head = h("thead", {}, h("tr", {}, ...headings.map((heading) => h("th", { scope: "col" }, heading))));
  const body = h("tbody", {}, ...rows.map((row) => h("tr", {}, ...row.map((cell) => h("td", {}, cell)))));
  return h("div", { className: "scroll" }, h("table", {}, head, body));
}

/** @param {string} text */
export const quiet = (text) => h("p", { className: "quiet" }, text);

/** @param {unknown} error */
export const problem = (error) => h("p", { className: "problem", role: "alert" }, error instanceof Error ? error.message : String(error));

const good = ["ok", "healthy", "active", "done", "answered", "allowed"];
const bad = ["broken", "down", "failed", "missed", "model error", "budget spent", "set aside", "blocked"];

/** @param {string} state */
export function badge(state) {
  const tone = good.includes(state) ? "good" : bad.includes(state) ? "bad" : state === "warning" ? "warn" : "";
  return h("span", { className: `badge ${tone}` }, state);
}

/** A row that loads what it holds each time it is opened. @param {Child[]} summary @param {() => Promise<Child[]>} load */
export function disclosure(summary, load) {
  const content = h("div", { className: "content" });
  const details = h("details", {}, h("summary", {}, ...summary), content);
  details.ontoggle = async () => details.open && fill(content, ...(await load().catch((error) => [problem(error)])));
  return details;
}

/** @param {string | undefined} iso */
export function when(iso) {
  if (!iso) return "";
  const date = new Date(iso);
  const day = date.toDateString() === new Date().toDateString() ? {} : /** @type {const} */ ({ month: "short", day: "numeric" });
  return h("time", { dateTime: iso }, date.toLocaleString(locale, { ...day, hour: "numeric", minute: "2-digit" }));
}
