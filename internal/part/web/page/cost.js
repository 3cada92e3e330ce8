// Today's budget, and the cost of a period by day, group, model and task.

import { fill, h, quiet } from "./dom.js";
import { locale } from "./language.js";
import { ask } from "./server.js";
import { card, field, options, sheet, table, view } from "./sheet.js";
import { words } from "./words/cost.js";

/** @typedef {{name: string, calls: number, input: number, output: number, cache_read: number, cache_write: number, cost_usd: number, charge_usd: number}} Totals */
/**
 * @typedef {object} Usage
 * @property {string} from
 * @property {string} to
 * @property {number} budget_usd
 * @property {number} guests_spent_usd
 * @property {number} guests_budget_usd
 * @property {Totals[]} by_day
 * @property {Totals[]} by_group
 * @property {Totals[]} by_model
 * @property {Totals[]} by_task
 * @property {Record<string, Record<string, number>>} charges by day, then by group
 * @property {Record<string, string>} task_texts by id
 */

const periods = [7, 30, 90, 365];
const maxDailyBars = 90;
const maxTasks = 10;
const colours = 6; // in page.css; the last is for all the rest

/** @param {number[]} amounts */
const sum = (amounts) => amounts.reduce((total, amount) => total + amount, 0);

/** @param {number} amount */
function dollars(amount) {
  const digits = amount > 0 && amount < 0.1 ? 4 : 2;
  return `$${amount.toLocaleString(locale, { minimumFractionDigits: digits, maximumFractionDigits: digits })}`;
}

/** Returns the part of the cost that no provider or price confirms. @param {Totals[]} totals */
function estimated(totals) {
  const amount = sum(totals.map((own) => own.charge_usd - own.cost_usd));
  return amount > 1e-6 ? amount : 0;
}

/** @param {...Totals} totals */
const costOf = (...totals) => (estimated(totals) > 0 ? "≈\u00a0" : "") + dollars(sum(totals.map((own) => own.charge_usd)));

/** @param {Totals[]} totals */
const dearestFirst = (totals) => totals.toSorted((a, b) => b.charge_usd - a.charge_usd);

/** @param {Intl.DateTimeFormatOptions} parts */
const dayFormat = (parts) => new Intl.DateTimeFormat(locale, { ...parts, timeZone: "UTC" });

/** @returns {import("./main.js").Section} */
export function cost() {
  const period = h("select", {}, ...options(periods.map((days) => [String(days), words.lastDays(days)])));
  period.value = "30";
  const days = h("div", {}); // outside the view, so that it stays open
  const report = view(() => /** @type {Promise<Usage>} */ (ask(`usage?days=${period.value}`)), (usage) => {
    const dayName = (/** @type {Totals} */ { name }) => dayFormat({ dateStyle: "medium" }).format(new Date(name));
    fill(days, totalsTable(words.day, usage.by_day.toReversed(), dayName));
    return draw(usage);
  });
  period.onchange = () => Promise.allSettled([report.refresh()]); // the next refresh tells of a failure
  return {
    element: sheet(words.title, words.about,
      h("div", { className: "filters" }, field(words.period, period)),
      report.element,
      h("details", { className: "card" }, h("summary", {}, h("h2", {}, words.dayByDay)), days)),
    refresh: report.refresh,
  };
}

/** @param {Usage} usage */
function draw(usage) {
  const period = dayFormat({ dateStyle: "medium" }).formatRange(new Date(usage.from), new Date(usage.to));
  const today = usage.by_day.filter(({ name }) => name === usage.to);
  const groups = dearestFirst(usage.by_group);
  const colourOf = (/** @type {string} */ group) => `colour-${Math.min(groups.findIndex(({ name }) => name === group) + 1, colours)}`;
  const legend = (/** @type {Totals} */ { name }) => h("span", { className: "legend" }, h("i", { className: colourOf(name) }), name);
  const guestsMark = estimated(today) > 0 && usage.guests_spent_usd > 0 ? "≈\u00a0" : "";
  return [
    h("div", { className: "figures" },
      budget(words.today, costOf(...today), sum(today.map((day) => day.charge_usd)), usage.budget_usd, words.ofBudget),
      budget(words.guestsToday, guestsMark + dollars(usage.guests_spent_usd), usage.guests_spent_usd, usage.guests_budget_usd, words.ofHalf),
      card(words.total, h("b", {}, costOf(...groups)), quiet(period), quiet(words.calls(sum(groups.map((group) => group.calls)).toLocaleString(locale))))),
    estimated(groups) > 0 && h("p", { className: "notice" }, words.estimates(dollars(estimated(groups)))),
    card(words.byGroup, quiet(period), groups.some((group) => group.charge_usd > 0) && chart(usage, colourOf), totalsTable(words.group, groups, legend)),
    groups.length > 0 && card(words.byModel, quiet(period), totalsTable(words.model, dearestFirst(usage.by_model))),
    usage.by_task.length > 0 && card(words.byTask, quiet(period), totalsTable(words.task, dearestFirst(usage.by_task).slice(0, maxTasks), ({ name }) => usage.task_texts[name] || name)),
  ];
}

/** @param {string} title @param {string} figure @param {number} spent @param {number} limit @param {(limit: string) => string} describe */
function budget(title, figure, spent, limit, describe) {
  return card(title, h("b", {}, figure), h("progress", { max: limit || 1, value: limit ? spent : 1, ariaLabel: title }), quiet(describe(dollars(limit))));
}

/** @param {string} heading @param {Totals[]} all @param {(totals: Totals) => import("./dom.js").Child} label */
function totalsTable(heading, all, label = ({ name }) => name) {
  if (all.length === 0) return quiet(words.nothing);
  const count = new Intl.NumberFormat(locale, { notation: "compact" });
  const rows = all.map((own) => [label(own), costOf(own), ...[own.calls, own.input + own.cache_read + own.cache_write, own.output].map(count.format)]);
  return table([heading, ...words.columns], rows);
}

/** Returns the period's days, or its months if it is long, each with its groups' cost. @param {Usage} usage */
function barsOf({ from, to, charges }) {
  const days = [];
  for (const day = new Date(from); day <= new Date(to); day.setUTCDate(day.getUTCDate() + 1)) days.push(day.toISOString().slice(0, 10));
  const format = dayFormat(days.length > maxDailyBars ? { year: "numeric", month: "short" } : { month: "short", day: "numeric" });
  /** @type {Map<string, Map<string, number>>} */
  const bars = new Map();
  for (const day of days) {
    const label = format.format(new Date(day));
    const bar = bars.get(label) ?? new Map();
    for (const [group, amount] of Object.entries(charges[day] ?? {})) bar.set(group, (bar.get(group) ?? 0) + amount);
    bars.set(label, bar);
  }
  return [...bars].map(([label, bar]) => ({ label, parts: [...bar] }));
}

/** The tables have the same figures, for those who cannot point or see. @param {Usage} usage @param {(group: string) => string} colourOf */
function chart(usage, colourOf) {
  const bars = barsOf(usage);
  const highest = Math.max(...bars.map(({ parts }) => sum(parts.map(([, amount]) => amount))));
  const step = 10 ** Math.floor(Math.log10(highest));
  const top = Math.ceil(highest / step) * step;
  const stacks = bars.map(({ label, parts }) => {
    const title = [label, ...parts.map(([group, amount]) => `${group} ${dollars(amount)}`)].join("\n");
    const inOrder = parts.toSorted(([a], [b]) => colourOf(a).localeCompare(colourOf(b)));
    return h("div", { title }, ...inOrder.map(([group, amount]) => {
      const part = h("i", { className: colourOf(group) });
      part.style.height = `${(100 * amount) / top}%`;
      return part;
    }));
  });
  const labels = (/** @type {string[]} */ texts) => texts.map((text) => h("small", {}, text));
  return h("figure", { className: "chart", role: "img", ariaLabel: words.chart },
    h("div", { className: "scale" }, ...labels([top, top / 2, 0].map(dollars))),
    h("div", { className: "bars" }, ...stacks),
    h("div", { className: "days" }, ...labels([0, bars.length >> 1, bars.length - 1].map((i) => bars[i].label))));
}
