// The editor of a group's memory files and notes, with their history.

import { closeButton, openDialog } from "./dialog.js";
import { fill, h, problem, quiet, when } from "./dom.js";
import { ask, Refusal } from "./server.js";
import { facts, field, options } from "./sheet.js";
import { keep, kept } from "./storage.js";
import { words } from "./words/memory.js";

/** @typedef {{id: number, at: string, size: number, deleted?: boolean, undone?: boolean}} Version */
/** @typedef {{name: string, text: string, digest: string, missing?: boolean, problem?: string, versions: Version[] | null}} MemoryFile */
/** @typedef {{text: string, digest: string}} Draft an unsaved text, with the digest of the file that it was made from */

const conflict = 409;

/** @param {string} folder */
export async function openMemory(folder) {
  const path = `groups/${folder}/memory`;
  /** @type {string[]} */
  const listed = await ask(path);
  const names = [...new Set([...listed, ...Object.keys(draftsOf(folder))])];
  const picker = h("select", {}, ...options(names.map((name) => [name, name])), h("option", { value: "" }, words.newNote));
  const newName = h("input", { value: "notes/", required: true, autocapitalize: "off", spellcheck: false });
  const naming = h("form", { hidden: true }, field(words.noteName, newName), h("footer", {}, h("button", {}, words.startNote), closeButton()));
  const place = h("div", { className: "stack" });

  /** @param {string} name */
  async function open(name) {
    naming.hidden = name !== "";
    fill(place);
    if (name === "") return;
    try {
      const file = await ask(`${path}/file?${new URLSearchParams({ name })}`);
      if (picker.value === name) fill(place, new Editor(folder, file).element);
    } catch (error) {
      fill(place, problem(error), h("footer", {}, closeButton()));
    }
  }

  picker.onchange = () => open(picker.value);
  naming.onsubmit = async (event) => {
    event.preventDefault();
    const name = /\.\w+$/.test(newName.value.trim()) ? newName.value.trim() : `${newName.value.trim()}.md`;
    if (![...picker.options].some(({ value }) => value === name)) picker.add(h("option", { value: name }, name), picker.length - 1);
    picker.value = name;
    await open(name);
    place.querySelector("textarea")?.focus();
  };
  await open(names[0]);
  openDialog(words.title(folder), field(words.file, picker), naming, place).classList.add("large");
}

/** @param {string} folder @returns {Record<string, Draft | undefined>} by the file's name */
const draftsOf = (folder) => kept(`memory.${folder}`, {});

/** One file. What is typed is kept in the browser until it is saved or discarded. */
class Editor {
  text = h("textarea", { className: "code page", ariaLabel: words.text, spellcheck: false, autocapitalize: "off" });
  outcome = h("div", { role: "status" });
  history = h("div", {});
  saveButton = h("button", { className: "primary", onclick: () => this.change("file", "PUT", words.saved) }, words.save);
  discardButton = h("button", { onclick: () => this.discard() }, words.discard);
  undoButton = h("button", { onclick: () => this.change("undo", "POST", words.undone) }, words.undo);
  element = h("div", { className: "stack" },
    this.text,
    this.outcome,
    h("footer", {}, this.saveButton, this.discardButton, this.undoButton, closeButton()),
    h("details", {}, h("summary", {}, words.history), this.history));

  /** @param {string} folder @param {MemoryFile} file */
  constructor(folder, file) {
    this.folder = folder;
    this.file = file;
    this.digest = file.digest;
    const draft = draftsOf(folder)[file.name];
    this.showFile();
    if (draft && !file.problem) {
      this.text.value = draft.text;
      this.digest = draft.digest;
    }
    this.noteEdit();
    this.text.oninput = () => this.noteEdit();
  }

  showFile() {
    const { text, problem, digest, versions } = this.file;
    this.text.value = text;
    this.text.readOnly = this.saveButton.hidden = problem !== undefined;
    this.savedText = this.text.value; // with the line ends that a browser gives
    this.digest = digest;
    fill(this.history, ...(versions ?? []).map((version) => this.showVersion(version)), !versions && quiet(words.noHistory));
  }

  /** @param {string} [news] */
  noteEdit(news) {
    const isEdited = this.text.value !== this.savedText;
    const draft = isEdited ? { text: this.text.value, digest: this.digest } : undefined;
    keep(`memory.${this.folder}`, { ...draftsOf(this.folder), [this.file.name]: draft });
    this.discardButton.hidden = !isEdited;
    this.undoButton.hidden = isEdited || (this.file.versions ?? []).filter(({ undone }) => !undone).length === 0;
    const state = news ?? (isEdited ? words.unsaved : this.file.missing && words.missing);
    fill(this.outcome, this.file.problem ? problem(this.file.problem) : state && quiet(state));
  }

  discard() {
    this.showFile();
    this.noteEdit();
    this.text.focus();
  }

  /** @param {string} action @param {string} method @param {string} news */
  async change(action, method, news) {
    const path = `groups/${this.folder}/memory`;
    const sent = { name: this.file.name, digest: this.digest, text: this.text.value };
    const wasEdited = sent.text !== this.savedText;
    try {
      this.file = await ask(`${path}/${action}`, method, sent);
      this.takeFile(this.text.value !== sent.text);
      this.noteEdit(this.text.value === this.savedText ? news : undefined);
    } catch (error) {
      if (!(error instanceof Refusal && error.status === conflict)) {
        fill(this.outcome, problem(error));
        return;
      }
      this.file = await ask(`${path}/file?${new URLSearchParams({ name: sent.name })}`).catch(() => this.file);
      this.takeFile(wasEdited);
      this.noteEdit();
      fill(this.outcome, problem(wasEdited ? words.changedUnderEdit : words.changed));
    }
  }

  /** Shows the file as it now is. @param {boolean} keepTyped */
  takeFile(keepTyped) {
    const typed = this.text.value;
    this.showFile();
    if (keepTyped) this.text.value = typed;
  }

  /** @param {Version} version */
  showVersion({ id, at, size, deleted, undone }) {
    const summary = facts(when(at), deleted ? words.deleted : words.bytes(size), undone && words.takenBack);
    if (deleted) return h("div", { className: "version" }, summary);
    const content = h("div", { className: "stack" });
    const details = h("details", { className: "version" }, h("summary", {}, summary), content);
    details.ontoggle = async () => {
      try {
        const text = await ask(`versions/${id}`);
        fill(content, h("pre", {}, text), !this.file.problem && h("button", { onclick: () => this.useText(text) }, words.useText));
      } catch (error) {
        fill(content, problem(error));
      }
    };
    return details;
  }

  /** @param {string} text */
  useText(text) {
    this.text.value = text;
    this.noteEdit();
    this.text.focus();
  }
}
