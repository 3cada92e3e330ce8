// Shows the section that the address names.

import { chat } from "./chat.js";
import { cost } from "./cost.js";
import { fill, h, problem } from "./dom.js";
import { logOutButton, markCurrent, nav, sectionNames } from "./nav.js";
import { policy } from "./policy.js";
import { groups, health, tasks } from "./reports.js";
import { ask } from "./server.js";
import { forgetAll } from "./storage.js";
import { words } from "./words/frame.js";

/**
 * A section is made once, and its element stays in the document. So what is
 * typed, opened and scrolled there is the same when the owner comes back.
 * @typedef {object} Section
 * @property {HTMLElement} element
 * @property {(left: AbortSignal) => Promise<void>} enter starts a visit, which lasts until the signal
 */

/** @param {(left: AbortSignal) => Promise<HTMLElement>} make @returns {Section} */
function madeAtEachVisit(make) {
  const element = h("div", { className: "whole" });
  return { element, enter: async (left) => fill(element, await make(left)) };
}

/** @type {Record<import("./nav.js").SectionName, Section>} */
const sections = {
  chat: chat(),
  groups: madeAtEachVisit(groups),
  tasks: madeAtEachVisit(tasks),
  cost: madeAtEachVisit(cost),
  health: madeAtEachVisit(health),
  policy: madeAtEachVisit(policy),
};

const failure = h("div", { className: "banner" });
const panes = sectionNames.map((name) => ({ name, pane: h("div", { className: "pane" }, sections[name].element) }));
let visit = new AbortController();

async function show() {
  visit.abort();
  visit = new AbortController();
  const left = visit.signal;
  const current = sectionNames.find((name) => location.hash === `#${name}`) ?? "chat";
  markCurrent(current);
  for (const { name, pane } of panes) pane.inert = name !== current;
  fill(failure);
  try {
    await sections[current].enter(left);
  } catch (error) {
    if (!left.aborted) fill(failure, problem(error), h("button", { onclick: show }, words.tryAgain));
  }
}

async function logOut() {
  try {
    await ask("logout", "POST");
  } catch {
    fill(failure, problem(words.stillLoggedIn));
    return;
  }
  forgetAll();
  location.replace("/login");
}

document.body.append(nav, h("main", {}, failure, h("div", { className: "panes" }, ...panes.map(({ pane }) => pane))));
logOutButton.onclick = logOut;
addEventListener("hashchange", show);
await show();
