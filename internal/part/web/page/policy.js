// The command policy, and a box that tries a command on it before it is saved.
//
// A control shows what is in force, unless the owner has changed it. Then it says so, and what is in force.

import { badge, fill, h, problem, quiet } from "./dom.js";
import { showRight } from "./groups.js";
import { ask, askGroups } from "./server.js";
import { card, field, newestOnly, sheet, view } from "./sheet.js";
import { keep, kept } from "./storage.js";
import { words } from "./words/policy.js";

/** @typedef {{in_force: Record<string, any>, written: Record<string, any>, variables: Record<string, string>, broken: boolean}} Policy */
/** @typedef {{values: Record<string, boolean | number>, added: Record<string, string[]>, removed: Record<string, string[]>}} Edit */
/**
 * One setting, with the owner's unsaved change to it.
 * @typedef {object} Setting
 * @property {HTMLElement} element
 * @property {(policy: Policy) => void} show
 * @property {(edit: Edit) => void} addTo adds its change, if it has one
 * @property {() => void} discard
 */

const denyList = "custom_deny_patterns";

/** @returns {import("./main.js").Section} */
export function policy() {
  const values = /** @type {(keyof typeof words.values)[]} */ (Object.keys(words.values)).map((name) => new Value(name));
  const lists = [new Patterns(denyList, String.raw`\bgit\s+push\b`), new Patterns("custom_allow_patterns", String.raw`^rm -rf \./build$`)];
  /** @type {Setting[]} */
  const settings = [...values, ...lists];
  /** @type {Policy | undefined} */
  let current;

  function readEdit() {
    /** @type {Edit} */
    const edit = { values: {}, added: {}, removed: {} };
    for (const setting of settings) setting.addTo(edit);
    return edit;
  }

  const trial = verdictBox(readEdit);
  const exceptions = allowedCommands();
  const outcome = h("div", { role: "status" });
  const unsaved = quiet(words.unsaved);
  const discardButton = h("button", { type: "button" }, words.discard);
  const fields = h("fieldset", { className: "stack", disabled: true },
    card(words.switches, ...values.map(({ element }) => element)),
    card(words.patterns, quiet(words.aboutPatterns), h("div", { className: "lists" }, ...lists.map(({ element }) => element))));
  const form = h("form", {}, fields, h("footer", {}, h("button", { className: "primary" }, words.save), discardButton, unsaved, outcome));

  function draw() {
    for (const setting of settings) if (current) setting.show(current);
    fields.disabled = current?.broken ?? true;
    unsaved.hidden = discardButton.hidden = !isEdited(readEdit());
  }

  const load = newestOnly(() => ask("policy"), (policy) => {
    if (current && JSON.stringify(policy) !== JSON.stringify(current)) fill(outcome);
    current = policy;
    draw();
  });
  const refresh = () => Promise.all([load().then(trial.judge), exceptions.refresh()]);

  function noteEdit() {
    fill(outcome);
    draw();
    trial.judge();
  }

  function discard() {
    for (const setting of settings) setting.discard();
  }

  form.oninput = noteEdit;
  discardButton.onclick = () => {
    discard();
    noteEdit();
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    const edit = readEdit();
    try {
      await ask("policy", "PUT", edit);
      if (JSON.stringify(edit) === JSON.stringify(readEdit())) discard(); // or else more was typed meanwhile
      await refresh();
      fill(outcome, quiet(isEdited(edit) ? words.saved : words.nothingToSave));
    } catch (error) {
      fill(outcome, problem(error));
    }
  };
  draw();
  return { element: sheet(words.title, words.about, trial.element, form, exceptions.element), refresh };
}

/** @param {Edit} edit */
const isEdited = (edit) => Object.values(edit).some((part) => Object.keys(part).length > 0);

/** A switch or a number. @implements {Setting} */
class Value {
  note = h("small", { className: "note" });

  /** @param {keyof typeof words.values} name */
  constructor(name) {
    const [label, about] = words.values[name];
    this.name = name;
    this.isSwitch = name !== "timeout_seconds";
    this.input = h("input", this.isSwitch ? { type: "checkbox", role: "switch" } : { type: "number", min: "0", max: "86400", required: true });
    this.element = h("label", { className: "setting" }, h("span", {}, label, h("small", {}, about), this.note), this.input);
    /** @type {boolean | string | undefined} */
    this.draft = kept(`policy.${name}`, undefined);
    this.input.oninput = () => this.keepDraft(this.isSwitch ? this.input.checked : this.input.value);
  }

  /** @param {boolean | string | undefined} draft */
  keepDraft(draft) {
    this.draft = draft;
    keep(`policy.${this.name}`, draft);
  }

  discard() {
    this.keepDraft(undefined);
  }

  /** @param {Policy} policy */
  show({ in_force, variables }) {
    const inForce = this.isSwitch ? in_force[this.name] : String(in_force[this.name]);
    const variable = variables[this.name];
    // While the owner is at the control, their choice stands: the setting may have changed since the page last looked.
    if (variable || (this.draft === inForce && document.activeElement !== this.input)) this.discard();
    const shown = this.draft ?? inForce;
    if (this.isSwitch) this.input.checked = shown;
    else if (this.input.value !== shown) this.input.value = shown;
    this.input.disabled = variable !== undefined;
    const inWords = this.isSwitch ? words.positions[inForce ? "on" : "off"] : inForce;
    fill(this.note, variable ? words.setBy(variable) : shown !== inForce && words.stillInForce(inWords));
  }

  /** @param {Edit} edit */
  addTo(edit) {
    if (this.draft !== undefined) edit.values[this.name] = typeof this.draft === "string" ? Number(this.draft) : this.draft;
  }
}

/** @param {string} text */
const linesOf = (text) => text.split("\n").filter((line) => line.trim() !== "");

/** @param {string[]} one @param {string[]} other */
const sameLines = (one, other) => one.join("\n") === other.join("\n");

/** A list of patterns. Only the lines that were added or removed are saved. @implements {Setting} */
class Patterns {
  note = h("div", { className: "note" });

  /** @param {keyof typeof words.lists} name @param {string} example */
  constructor(name, example) {
    this.name = name;
    this.area = h("textarea", { className: "code", placeholder: words.suchAs + example, rows: 5, spellcheck: false, autocapitalize: "off" });
    this.element = h("div", {}, field(words.lists[name], this.area), this.note);
    /** The text that was typed, and the one that it was made from. @type {{text: string, base: string} | undefined} */
    this.draft = kept(`policy.${name}`, undefined);
    this.written = "";
    this.area.oninput = () => this.keepDraft({ text: this.area.value, base: this.draft?.base ?? this.written });
  }

  /** @param {{text: string, base: string} | undefined} draft */
  keepDraft(draft) {
    this.draft = draft;
    keep(`policy.${this.name}`, draft);
  }

  discard() {
    this.keepDraft(undefined);
  }

  /** @param {Policy} policy */
  show({ in_force, written, variables }) {
    /** @type {string[]} */
    const inForce = in_force[this.name] ?? [];
    const variable = variables[this.name];
    const isReplaced = variable !== undefined && this.name !== denyList; // a variable only adds to the deny list
    const isAsItWas = this.draft && document.activeElement !== this.area && sameLines(linesOf(this.draft.text), linesOf(this.draft.base));
    if (isReplaced || isAsItWas) this.discard();
    this.written = (isReplaced ? inForce : (written[this.name] ?? [])).join("\n");
    const shown = this.draft?.text ?? this.written;
    if (this.area.value !== shown) this.area.value = shown;
    this.area.disabled = isReplaced;

    const differs = !sameLines(linesOf(shown), inForce);
    const padded = inForce.filter((pattern) => pattern !== pattern.trim());
    const listed = (/** @type {string[]} */ patterns) => patterns.flatMap((pattern) => [" ", h("code", {}, pattern)]);
    fill(this.note,
      variable && h("small", {}, isReplaced ? words.setBy(variable) : words.addedBy(variable)),
      differs && h("small", {}, inForce.length > 0 ? words.inForce : words.noneInForce, ...listed(inForce)),
      padded.length > 0 && h("small", {}, words.padded, ...listed(padded)));
  }

  /** @param {Edit} edit */
  addTo(edit) {
    if (!this.draft) return;
    const before = linesOf(this.draft.base);
    const after = linesOf(this.draft.text);
    const added = after.filter((line) => !before.includes(line));
    const removed = before.filter((line) => !after.includes(line));
    if (added.length > 0) edit.added[this.name] = added;
    if (removed.length > 0) edit.removed[this.name] = removed;
  }
}

/** @param {() => Edit} readEdit */
function verdictBox(readEdit) {
  const command = h("textarea", { className: "code", rows: 1, ariaLabel: words.command, placeholder: `${words.suchAs}rm -rf ~`, spellcheck: false, autocapitalize: "off" });

  async function load() {
    const edit = readEdit();
    if (command.value.trim() === "") return {};
    try {
      return { verdict: await ask("policy/verdict", "POST", { ...edit, command: command.value }), unsaved: isEdited(edit) };
    } catch (error) {
      return { failure: error instanceof Error ? error.message : String(error) };
    }
  }

  const result = view(load, ({ verdict, unsaved, failure }) => [
    failure && problem(failure),
    ...(verdict ? describe(verdict) : []),
    unsaved && h("small", { className: "note" }, words.ifSaved),
  ]);
  Object.assign(result.element, { className: "verdict", role: "status" });
  command.oninput = result.refresh;
  return { judge: result.refresh, element: card(words.tryTitle, quiet(words.aboutTry), command, result.element) };
}

/** @param {{local: string, remote: string, exempt: string[] | null}} verdict */
function describe({ local, remote, exempt }) {
  const line = (/** @type {string} */ refusal, where = "") => h("p", {}, badge(refusal ? "blocked" : "allowed"), h("span", {}, where, refusal));
  const lines = local === remote ? [line(remote)] : [line(remote, words.fromChat), line(local, words.atTerminal)];
  return exempt ? [...lines, line("", words.exemptIn(exempt.join(", ")))] : lines;
}

/** The commands that pass whatever the patterns say. */
function allowedCommands() {
  const load = async () => (await askGroups()).groups.map(({ folder, rights }) => ({ folder, commands: rights.filter(({ kind }) => kind === "command") }));

  return view(load, (groups, change) => {
    const rows = groups.filter(({ commands }) => commands.length > 0)
      .flatMap(({ folder, commands }) => [h("h3", {}, folder), ...commands.map((command) => showRight(folder, command, change))]);
    return [card(words.always, quiet(rows.length > 0 ? words.aboutAlways : words.noAlways), ...rows)];
  });
}
