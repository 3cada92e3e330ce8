// Shows the section that the address names, and keeps it current.

import { chat } from "./chat.js";
import { cost } from "./cost.js";
import { fill, h, problem } from "./dom.js";
import { groups } from "./groups.js";
import { health } from "./health.js";
import { hasKey } from "./key.js";
import { logOutButton, markCurrent, nav, sectionNames } from "./nav.js";
import { policy } from "./policy.js";
import { ask } from "./server.js";
import { news } from "./sheet.js";
import { forgetAll } from "./storage.js";
import { tasks } from "./tasks.js";
import { words } from "./words/frame.js";

/**
 * A section is made once, and its element stays in the document. So what is
 * typed, opened and scrolled there is the same when the owner comes back.
 * @typedef {object} Section
 * @property {HTMLElement} element
 * @property {(left: AbortSignal) => Promise<void>} [enter] starts a visit, which lasts until the signal
 * @property {() => Promise<unknown>} [refresh] is called again and again while the section can be seen
 */

const refreshMilliseconds = 3000;

/** @type {Record<import("./nav.js").SectionName, Section>} */
const sections = { chat: chat(), groups: groups(), tasks: tasks(), cost: cost(), health: health(), policy: policy() };

const failure = h("div", { className: "banner" });
const brokenSettings = h("div", { className: "banner", role: "alert" });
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
  fill(news);
  keepCurrent(sections[current], left);
  try {
    await sections[current].enter?.(left);
  } catch (error) {
    if (!left.aborted) fill(failure, problem(error), h("button", { onclick: show }, words.tryAgain));
  }
}

/**
 * Asks, rather than waits to be told, since other programs change the settings and the database too.
 * @param {Section} section
 * @param {AbortSignal} left
 */
function keepCurrent({ refresh }, left) {
  let timer = 0;
  async function look() {
    if (left.aborted || document.hidden) return;
    const results = await Promise.allSettled([checkSettings(), refresh?.()]);
    if (left.aborted || !refresh) return;
    const refused = results.find((result) => result.status === "rejected");
    const complaint = refused ? words.outOfDate(refused.reason.message) : "";
    if (failure.textContent !== complaint) fill(failure, complaint !== "" && problem(complaint));
    clearTimeout(timer);
    timer = setTimeout(look, refreshMilliseconds);
  }
  document.addEventListener("visibilitychange", look, { signal: left });
  addEventListener("focus", look, { signal: left });
  look();
}

async function checkSettings() {
  /** @type {{language: string, problem?: string}} */
  const { language, problem } = await ask("settings");
  if (language !== document.documentElement.lang) location.reload();
  const complaint = problem ? words.brokenSettings + problem : "";
  if (brokenSettings.textContent === complaint) return;
  fill(brokenSettings, problem && h("p", { className: "problem" }, words.brokenSettings, h("small", {}, problem)));
}

/** Without its key this browser has no login, whether or not Chela has heard of that. */
async function logOut() {
  const heard = await ask("logout", "POST").then(() => true, () => false);
  visit.abort();
  forgetAll();
  if (heard) {
    location.replace("/login");
    return;
  }
  removeEventListener("hashchange", show);
  document.body.className = "login";
  fill(document.body, h("main", { className: "card", role: "alert" }, h("h1", {}, words.loggedOut), h("p", {}, words.logoutUnheard)));
}

document.body.append(nav, h("main", {}, failure, brokenSettings, h("div", { className: "panes" }, ...panes.map(({ pane }) => pane)), news));
logOutButton.onclick = logOut;
addEventListener("hashchange", show);
addEventListener("storage", () => hasKey() || location.replace("/login")); // another tab has logged out
await show();
