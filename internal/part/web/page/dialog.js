// Dialogs, and the forms in them.

import { fill, h, problem, quiet } from "./dom.js";
import { announceNotice } from "./sheet.js";
import { keep, kept } from "./storage.js";
import { words } from "./words/frame.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {Record<string, string>} Values by a control's name; a checkbox is "on" or "" */

/** @param {string} title @param {...Child} children */
export function openDialog(title, ...children) {
  const opener = document.activeElement?.id ?? "";
  const dialog = h("dialog", { ariaLabel: title }, h("h2", {}, title), ...children);
  const closed = new AbortController();
  addEventListener("hashchange", () => dialog.close(), { signal: closed.signal });
  dialog.onclose = () => {
    closed.abort();
    dialog.remove();
    if (document.activeElement === document.body) document.getElementById(opener)?.focus(); // it was drawn again
  };
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** @param {string} label */
export function closeButton(label = words.close) {
  const button = h("button", { type: "button" }, label);
  button.addEventListener("click", () => button.closest("dialog")?.close());
  return button;
}

/** @param {HTMLFormElement} form */
const controlsOf = (form) => /** @type {HTMLInputElement[]} */ ([...form.querySelectorAll("[name]")]);

/** @param {HTMLFormElement} form @returns {Values} */
function read(form) {
  const valueOf = (/** @type {HTMLInputElement} */ control) => (control.type === "checkbox" && !control.checked ? "" : control.value);
  return Object.fromEntries(controlsOf(form).map((control) => [control.name, valueOf(control)]));
}

/** @param {HTMLFormElement} form @param {Values} values */
function write(form, values) {
  for (const control of controlsOf(form).filter(({ name }) => name in values)) {
    if (control.type === "checkbox") control.checked = values[control.name] !== "";
    else control.value = values[control.name];
  }
}

/**
 * Opens a form. What is typed there is kept until it is saved or cancelled, even through a reload.
 * @param {object} spec
 * @param {string} spec.id under which it is kept
 * @param {string} spec.title
 * @param {Child[]} spec.fields
 * @param {Values} [spec.values] to start with
 * @param {(values: Values) => void} [spec.adapt] suits the fields to the values
 * @param {string} [spec.saveLabel]
 * @param {(values: Values, changed: Values) => Promise<{notice?: string} | void>} spec.save
 */
export function openForm({ id, title, fields, values = {}, adapt, saveLabel = words.save, save }) {
  const draftName = `form.${id}`;
  const outcome = h("div", {});
  const cancel = closeButton(saveLabel === words.save ? words.cancel : words.back); // the action itself may be to cancel
  const form = h("form", {}, ...fields, outcome, h("footer", {}, h("button", { className: "primary" }, saveLabel), cancel));
  write(form, values);
  const initial = read(form);
  const changed = () => Object.fromEntries(Object.entries(read(form)).filter(([name, value]) => value !== initial[name]));

  write(form, kept(draftName, {}));
  fill(outcome, Object.keys(changed()).length > 0 && quiet(words.draftRestored));
  adapt?.(read(form));
  form.oninput = () => {
    keep(draftName, changed());
    adapt?.(read(form));
  };
  cancel.onclick = () => keep(draftName, undefined);

  const dialog = openDialog(title, form);
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    try {
      announceNotice(await save(read(form), changed()));
      keep(draftName, undefined);
      dialog.close();
    } catch (error) {
      fill(outcome, problem(error));
    }
    form.ariaBusy = null;
  };
}
