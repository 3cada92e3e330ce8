// What has gone wrong, the channels, and all that has happened lately.

import { badge, fill, h, problem, quiet, when } from "./dom.js";
import { ask } from "./server.js";
import { button, card, facts, field, options, sheet, view } from "./sheet.js";
import { words } from "./words/health.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {{name: string, state: string, detail?: string, heard_at?: string}} Channel */
/** @typedef {{channels: Channel[] | null, groups: string[]}} Overview */
/**
 * @typedef {object} Happening
 * @property {"message" | "run" | "event"} kind
 * @property {string} at
 * @property {string} place
 * @property {string} text
 * @property {string} [group]
 * @property {string} [chat]
 * @property {string} [sender]
 * @property {string} [detail]
 * @property {{state: string, delivery_problem?: string}} outcome
 */

/** @returns {import("./main.js").Section} */
export function health() {
  const group = h("select", {}, h("option", { value: "" }, words.allGroups));
  const kind = h("select", {}, ...options([["", words.everything], ...Object.entries(words.kinds)]));
  const problems = pagedList("problems", () => ({ problems: "", group: group.value }), words.noProblems);
  const activity = pagedList("activity", () => ({ kind: kind.value, group: group.value }), words.noActivity);
  group.onchange = () => Promise.allSettled([problems.restart(), activity.restart()]); // the next refresh tells of a failure
  kind.onchange = () => Promise.allSettled([activity.restart()]);

  const outages = h("div", { className: "stack" });
  const overview = view(() => /** @type {Promise<Overview>} */ (ask("health")), ({ channels, groups }) => {
    offerGroups(group, groups);
    fill(outages, ...(channels ?? []).filter(({ state }) => state !== "healthy").map(showChannel));
    return channels?.length ? channels.map(showChannel) : [quiet(words.noChannel)];
  });

  return {
    element: sheet(words.title, words.about,
      h("div", { className: "filters" }, field(words.group, group)),
      card(words.problems, outages, problems.element),
      card(words.channels, overview.element),
      card(words.activity, h("div", { className: "filters" }, field(words.show, kind)), activity.element),
      doctor()),
    refresh: () => Promise.all([overview.refresh(), problems.refresh(), activity.refresh()]),
  };
}

/** Changes only the choices that differ, since the list may be open. @param {HTMLSelectElement} select @param {string[]} groups */
function offerGroups(select, groups) {
  const offered = [...select.options].slice(1);
  for (const option of offered.filter(({ value }) => !groups.includes(value))) option.remove();
  select.append(...options(groups.filter((name) => !offered.some(({ value }) => value === name)).map((name) => [name, name])));
}

/** @param {string} state @param {Child} text @param {...Child} more */
function entry(state, text, ...more) {
  return h("div", { className: "row" }, h("div", { className: "what" },
    h("div", { className: "headline" }, h("p", { className: "clamped" }, text), state !== "" && badge(state)), ...more));
}

/** @param {Channel} channel */
function showChannel({ name, state, detail, heard_at }) {
  return entry(state, name, facts(detail, heard_at && h("span", {}, words.lastHeard, when(heard_at))));
}

/** @param {Happening} happening */
function showHappening({ kind, at, place, text, group, chat, sender, detail, outcome }) {
  if (kind === "event") return entry("", `${place}: ${words.events[text] ?? text}`, facts(when(at)));
  const where = kind === "run" ? words.task(place) : [chat, place].filter(Boolean).join(" ");
  const causes = [detail !== text && detail, outcome.delivery_problem].filter(Boolean).join("\n");
  return entry(outcome.state, text || chat || place, facts(when(at), group, where, sender !== where && sender), causes && h("small", { className: "text clamped" }, causes));
}

/** @param {string} id @param {() => Record<string, string>} filter @param {string} ifEmpty */
function pagedList(id, filter, ifEmpty) {
  let page = 0;

  /** @returns {Promise<{rows: Happening[], more: boolean, page: number}>} */
  const load = async () => ({ page, ...(await ask(`activity?${new URLSearchParams({ ...filter(), page: String(page) })}`)) });

  /** @param {number} wanted */
  async function turnTo(wanted) {
    page = wanted;
    await list.refresh();
    list.element.parentElement?.scrollIntoView();
  }

  const list = view(load, ({ rows, more, page }) => [
    ...rows.map(showHappening),
    rows.length === 0 && quiet(ifEmpty),
    (page > 0 || more) && h("div", { className: "pager" },
      page > 0 && button(`${id}-newer`, words.newer, () => turnTo(page - 1)),
      h("small", {}, words.page(page + 1)),
      more && button(`${id}-older`, words.older, () => turnTo(page + 1))),
  ]);

  function restart() {
    page = 0;
    return list.refresh();
  }

  return { ...list, restart };
}

function doctor() {
  const result = h("div", { className: "stack", role: "status" }, quiet(words.aboutDoctor));
  const worstFirst = ["broken", "warning"];
  const rank = (/** @type {{level: string}} */ { level }) => (worstFirst.includes(level) ? worstFirst.indexOf(level) : worstFirst.length);
  async function examine() {
    fill(result, quiet(words.checking));
    try {
      /** @type {{area: string, level: string, text: string, fix?: string}[]} */
      const findings = await ask("doctor");
      const rows = findings.toSorted((a, b) => rank(a) - rank(b)).map(({ area, level, text, fix }) => entry(level, text, facts(area, fix)));
      fill(result, h("small", {}, words.checkedAt, when(new Date().toISOString())), ...rows);
    } catch (error) {
      fill(result, problem(error));
    }
  }
  return card(words.doctor, button("doctor", words.runChecks, examine), result);
}
