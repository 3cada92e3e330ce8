// The form that makes or edits a task.

import { openForm } from "./dialog.js";
import { h } from "./dom.js";
import { field, options } from "./sheet.js";
import { words } from "./words/tasks.js";

/** @typedef {import("./dialog.js").Values} Values */
/** @typedef {import("./tasks.js").Task} Task */

/** Each type of schedule has a field of its own, with the type's name. */
const scheduleTypes = /** @type {const} */ (["once", "cron", "interval"]);

/**
 * @param {import("./tasks.js").Tasks} all
 * @param {Task | undefined} task none for a new one
 * @param {(form: object) => Promise<{notice?: string}>} send
 */
export function openTaskForm({ groups, zone }, task, send) {
  /** @param {string} name @param {[string, string][]} choices */
  const select = (name, choices) => h("select", { name }, ...options(choices));
  const code = { autocapitalize: "off", spellcheck: false };
  const zones = h("datalist", { id: "zones" }, ...Intl.supportedValuesOf("timeZone").map((value) => h("option", { value })));
  const timezone = h("input", { name: "timezone", ...code });
  timezone.setAttribute("list", zones.id);
  const schedules = {
    once: h("input", { name: "once", type: "datetime-local" }),
    cron: h("input", { name: "cron", placeholder: "0 9 * * 1-5", ...code }),
    interval: h("input", { name: "interval", placeholder: "90m", ...code }),
  };
  const scheduleFields = scheduleTypes.map((type) => field(words.scheduleLabels[type], schedules[type], words.scheduleHints[type]));
  const silent = h("label", { className: "check" }, h("input", { type: "checkbox", name: "silent" }), words.silent);
  const forPrompts = h("div", { className: "stack" },
    h("label", { className: "check" }, h("input", { type: "checkbox", name: "shared" }), words.shared),
    field(words.script, h("textarea", { name: "script", className: "code", rows: 2, ...code }), words.scriptHint));

  /** @param {Values} values */
  function adapt({ kind, type }) {
    scheduleTypes.forEach((own, i) => {
      scheduleFields[i].hidden = own !== type;
      schedules[own].required = own === type && (task?.status !== "completed" || type !== "once");
    });
    silent.hidden = kind === "message";
    forPrompts.hidden = kind !== "prompt";
  }

  openForm({
    id: `task.${task?.id ?? "new"}`,
    title: task ? words.editTask : words.newTask,
    fields: [
      h("div", { className: "pair" },
        field(words.kind, select("kind", Object.entries(words.kindChoices))),
        !task && field(words.group, select("group", groups.map((group) => [group, group])))),
      field(words.text, h("textarea", { name: "body", rows: 3, required: true, autofocus: true })),
      h("div", { className: "pair" }, field(words.when, select("type", Object.entries(words.schedules))), field(words.zone, timezone)),
      ...scheduleFields, zones, silent, forPrompts,
    ],
    values: task ? valuesOf(task) : { timezone: zone },
    adapt,
    save: (values, changed) => send(formOf(values, task ? changed : values)),
  });
}

/** @param {Task} task @returns {Values} */
function valuesOf(task) {
  return {
    kind: task.kind, body: task.body, script: task.script ?? "", silent: task.silent ? "on" : "", shared: task.isolated ? "" : "on",
    type: task.schedule_type, timezone: task.timezone,
    [task.schedule_type]: task.schedule_type === "once" ? (task.next_local ?? "") : task.schedule_value,
  };
}

/**
 * Returns only the parts that have changed. A schedule that is sent again would count from now.
 * @param {Values} values
 * @param {Values} changed
 */
function formOf(values, changed) {
  const { kind, type } = values;
  const hasChanged = (/** @type {string[]} */ ...names) => names.some((name) => name in changed);
  return {
    group: values.group,
    ...(hasChanged("kind", "body") && { [kind]: values.body }),
    ...(hasChanged("kind", "script") && { script: kind === "prompt" ? values.script : "" }),
    ...(hasChanged("kind", "silent") && { silent: kind !== "message" && values.silent !== "" }),
    ...(hasChanged("shared") && { context_mode: values.shared ? "group" : "isolated" }),
    ...(hasChanged("type", type, "timezone") && { schedule_type: type, schedule_value: values[type], timezone: values.timezone.trim() }),
  };
}
