// The bar that leads to the sections.

import { fill, h } from "./dom.js";
import { words } from "./words/frame.js";

/** The outline of each section's icon. */
const icons = {
  chat: "M4 5h16v11H10l-4 4v-4H4z",
  groups: "M3 6h7l2 2h9v11H3z",
  tasks: "M12 3.5a8.5 8.5 0 1 0 0 17 8.5 8.5 0 0 0 0-17M12 7v5l3 2",
  cost: "M5 20v-7M12 20V4M19 20V9",
  health: "M3 12h4l3-7 4 14 3-7h4",
  policy: "M12 3l8 3v6c0 4-3 7.5-8 9-5-1.5-8-5-8-9V6z",
};
const logOutIcon = "M10 4H5v16h5M10 12h10M16 8l4 4-4 4";

/** @typedef {keyof typeof icons} SectionName */

export const sectionNames = /** @type {SectionName[]} */ (Object.keys(icons));

/** @param {string} outline */
export function icon(outline) {
  const namespace = "http://www.w3.org/2000/svg";
  const path = document.createElementNS(namespace, "path");
  path.setAttribute("d", outline);
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.ariaHidden = "true";
  svg.append(path);
  return svg;
}

/** @param {SectionName} name */
function makeLink(name) {
  const count = h("span", { className: "count", id: `count-${name}` });
  const link = h("a", { href: `#${name}`, ariaLabel: words[name] }, icon(icons[name]), words[name], count);
  link.setAttribute("aria-describedby", count.id);
  return { name, link, count };
}

const items = sectionNames.map(makeLink);

export const logOutButton = h("button", { type: "button" }, icon(logOutIcon), words.logOut);

export const nav = h("nav", { ariaLabel: words.sections },
  h("p", { className: "brand" }, h("img", { src: "/icon.svg", alt: "", width: 28, height: 28 }), "Chela"),
  ...items.map(({ link }) => link),
  logOutButton);

/** @param {SectionName} current */
export function markCurrent(current) {
  for (const { name, link } of items) link.ariaCurrent = name === current ? "page" : null;
}

/**
 * Shows how many things wait for the owner in a section.
 * @param {SectionName} section
 * @param {number} waiting
 */
export function markWaiting(section, waiting) {
  const { count } = items[sectionNames.indexOf(section)];
  fill(count, waiting > 0 && String(waiting));
}
