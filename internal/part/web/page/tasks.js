// The list of tasks, and what can be done with each.

import { closeButton, openDialog, openForm } from "./dialog.js";
import { badge, h, quiet, when } from "./dom.js";
import { locale } from "./language.js";
import { ask } from "./server.js";
import { announceNotice, button, card, facts, row, sheet, view } from "./sheet.js";
import { openTaskForm } from "./taskform.js";
import { words } from "./words/tasks.js";

/** @typedef {import("./sheet.js").Change} Change */
/** @typedef {{due: string, trial?: boolean, state: string, result?: string, delivery_problem?: string}} Run */
/**
 * @typedef {object} Task
 * @property {string} id
 * @property {string} group
 * @property {"message" | "prompt" | "command"} kind
 * @property {string} body
 * @property {string} [script]
 * @property {boolean} [silent]
 * @property {boolean} isolated
 * @property {"once" | "cron" | "interval"} schedule_type
 * @property {string} schedule_value
 * @property {string} timezone
 * @property {string} status whether it will run again
 * @property {string} standing how it is doing
 * @property {string} [next_run]
 * @property {string} [next_local] by the clocks of its zone
 * @property {Run} [latest]
 */
/** @typedef {{zone: string, groups: string[], scheduled: Task[], ended: Task[]}} Tasks */

/** @returns {import("./main.js").Section} */
export function tasks() {
  const list = view(() => ask("tasks"), draw);
  return { element: sheet(words.title, words.about, list.element), refresh: list.refresh };
}

/** @param {Tasks} all @param {Change} change */
function draw(all, change) {
  const add = button("task-new", words.newTask, () => openTaskForm(all, undefined, (form) => change("tasks", "POST", form)));
  add.className = "primary";
  const show = (/** @type {Task} */ task) => showTask(task, controls(all, task, change));
  const soonestFirst = all.scheduled.toSorted((a, b) => dueTime(a) - dueTime(b));
  return [
    card(words.scheduled, add, ...soonestFirst.map(show), soonestFirst.length === 0 && quiet(words.none)),
    all.ended.length > 0 && card(words.ended, ...all.ended.map(show)),
  ];
}

/** @param {Tasks} all @param {Task} task @param {Change} change */
function controls(all, task, change) {
  const path = `tasks/${task.id}`;
  /** @param {string} name @param {string} label @param {() => unknown} act */
  const control = (name, label, act) => button(`task-${task.id}-${name}`, label, act);
  const cancel = () => openForm({
    id: "cancel", title: words.cancelTitle, saveLabel: words.cancelTask,
    fields: [h("p", { className: "text clamped" }, task.body), quiet(words.cancelWarning)],
    save: () => change(`${path}/cancel`, "POST"),
  });
  const isLive = task.status === "active" || task.status === "paused";
  const toggle = task.status === "paused" ? "resume" : "pause";
  return [
    task.status !== "cancelled" && control("edit", words.edit, () => openTaskForm(all, task, (form) => change(path, "PUT", form))),
    task.status !== "cancelled" && control("try", words.tryNow, async () => announceNotice(await change(path, "PUT", { run_now: true }))),
    isLive && control("toggle", words[toggle], async () => announceNotice(await change(`${path}/${toggle}`, "POST"))),
    task.latest && control("runs", words.runs, () => openRuns(task)),
    isLive && control("cancel", words.cancel, cancel),
  ];
}

/** @param {Task} task */
const dueTime = (task) => (task.status === "active" && task.next_run ? Date.parse(task.next_run) : Number.MAX_SAFE_INTEGER);

/** @param {Task} task @param {import("./dom.js").Child[]} controls */
function showTask(task, controls) {
  const { latest } = task;
  const schedule = words.timings[task.schedule_type](task.schedule_value);
  const element = row(task.body, [
    h("div", { className: "headline" }, h("p", { className: `text clamped ${task.kind}` }, task.body), badge(task.standing)),
    task.status === "active" && h("p", {}, words.next, ...nextRun(task)),
    facts(task.group, words.kinds[task.kind], schedule, task.id),
    latest && h("small", { className: "clamped" }, words.latest, when(latest.due), " ", badge(latest.state), " ", latest.delivery_problem ?? (latest.result !== task.body && latest.result)),
  ], ...controls);
  element.classList.add("wide");
  return element;
}

/** Gives the next run by the task's own clocks, and by the reader's too if they differ. @param {Task} task */
function nextRun({ next_run = "", next_local = "", timezone }) {
  const there = new Date(`${next_local}Z`);
  const here = new Date(next_run);
  const year = there.getUTCFullYear() === new Date().getFullYear() ? undefined : "numeric";
  const text = there.toLocaleString(locale, { timeZone: "UTC", weekday: "short", year, month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
  const time = h("time", { dateTime: next_run }, text);
  const sameClocks = there.getUTCDate() === here.getDate() && there.getUTCHours() === here.getHours() && there.getUTCMinutes() === here.getMinutes();
  return sameClocks ? [time] : [time, ` ${timezone}`, h("small", {}, words.yourTime, when(next_run))];
}

/** @param {Task} task */
async function openRuns(task) {
  /** @type {Run[]} */
  const runs = await ask(`tasks/${task.id}/runs`);
  const rows = runs.map((run) => h("div", { className: "row" }, h("div", { className: "what" },
    h("div", { className: "headline" }, facts(when(run.due), run.trial && words.trial), badge(run.state)),
    h("p", { className: "text" }, run.result),
    run.delivery_problem && h("small", {}, run.delivery_problem))));
  openDialog(words.latestRuns, h("div", { className: "long", tabIndex: 0, autofocus: true }, ...rows), h("footer", {}, closeButton()));
}
