// Shows Markdown that Chela has parsed. Text only ever becomes a text node.

import { h } from "../dom.js";
import { words } from "../words/chat.js";

/** @param {import("./wire.js").Node} node @returns {HTMLElement | string} */
export function layOut({ text = "", tag, href = "", label = "", children = [] }) {
  if (!tag) return text;
  if (tag === "pre") return codeBlock(label, children.map((child) => child.text).join(""));
  const content = children.map(layOut);
  switch (tag) {
    case "a":
      return h("a", { href, target: "_blank", rel: "noopener noreferrer" }, ...content);
    case "li":
      return h("li", label ? { value: Number(label) } : {}, ...content);
    case "table":
      return h("div", { className: "scroll", tabIndex: 0 }, h("table", {}, ...content));
    default:
      return h(tag, {}, ...content);
  }
}

/** @param {string} label @param {string} code */
export function codeBlock(label, code) {
  const block = h("pre", { tabIndex: 0 }, code);
  const button = h("button", { type: "button", className: "plain", ariaLive: "polite" }, words.copy);
  button.onclick = async () => {
    button.textContent = (await copy(block)) ? words.copied : words.notCopied;
    setTimeout(() => (button.textContent = words.copy), 2000);
  };
  return h("figure", { className: "code" }, h("figcaption", {}, h("span", {}, label), button), block);
}

/** @param {HTMLElement} block */
async function copy(block) {
  try {
    await navigator.clipboard.writeText(block.textContent);
    return true;
  } catch {
    // A page on plain HTTP has no clipboard, unless it comes from this machine.
    getSelection()?.selectAllChildren(block);
    return document.execCommand("copy");
  }
}
