// The groups: their chats, their models, and what they have been allowed.

import { openForm } from "./dialog.js";
import { h, quiet, when } from "./dom.js";
import { openMemory } from "./memory.js";
import { ask, askGroups } from "./server.js";
import { button, card, facts, field, options, row, sheet, view } from "./sheet.js";
import { words } from "./words/groups.js";

/** @typedef {import("./server.js").Group} Group */
/** @typedef {import("./server.js").Chat} Chat */
/** @typedef {import("./sheet.js").Change} Change */

/** @returns {import("./main.js").Section} */
export function groups() {
  const list = view(askGroups, ({ name, groups, unattached }, change) => [
    ...groups.map((group) => showGroup(group, name, change)),
    card("global", row(words.memory, [words.aboutGlobal], memoryButton("global"))),
    card(words.unattached, quiet(unattached.length > 0 ? words.aboutUnattached : words.noUnattached),
      ...unattached.map((chat) => row(chat.name || chat.address,
        [chat.name, facts(chat.address, chat.private && words.private, when(chat.ignored_at))],
        button(`attach-${chat.address}`, words.attach, () => openAttach(chat, groups, change))))),
  ]);

  return { element: sheet(words.title, words.about, list.element), refresh: list.refresh };
}

/** @param {string} folder */
const memoryButton = (folder) => button(`memory-${folder}`, words.memory, () => openMemory(folder));

/** @param {Group} group @param {string} assistant its name @param {Change} change */
function showGroup(group, assistant, change) {
  const { folder, model, own_model, thinking, network, chats, rights } = group;
  /** @param {"site" | "mount" | "command"} kind */
  function rightsOf(kind) {
    const own = rights.filter((right) => right.kind === kind);
    return own.length > 0 ? [h("h3", {}, words.rights[kind]), ...own.map((right) => showRight(folder, right, change))] : [];
  }
  return card(folder,
    row(words.model, [model || words.noModel, facts(!own_model && words.defaultModel, thinking && words.thinkingIs(thinking), words.networkIs(network))],
      button(`model-${folder}`, words.setModel, () => openModel(group, change)), memoryButton(folder)),
    h("h3", {}, words.chats),
    ...chats.map((chat) => showChat(chat, assistant, change)),
    chats.length === 0 && quiet(words.noChat),
    ...rightsOf("site"), ...rightsOf("mount"), ...rightsOf("command"));
}

/** @param {string} folder @param {import("./server.js").Right} right @param {Change} change */
export function showRight(folder, { kind, value, shown, access }, change) {
  const revoke = () => change(`groups/${folder}/revoke`, "POST", { kind, value });
  return row(shown, [kind === "command" ? h("pre", {}, shown) : shown, access && facts(words.access[access] ?? access)],
    button(`revoke-${folder}-${kind}-${value}`, words.revoke, revoke));
}

/** @param {Chat} chat @param {string} assistant @param {Change} change */
function showChat(chat, assistant, change) {
  const isMain = chat.folder === "main";
  const hasTrigger = !isMain && !chat.private;
  const wakes = hasTrigger && !chat.no_trigger ? words.wakesAt(chat.trigger ?? `@${assistant}`) : words.wakesAlways;
  const hears = isMain ? words.hearsOwners : chat.senders && words.hearsOnly(chat.senders.join(", "));
  const isPage = chat.address.startsWith("web:");
  const detach = () => openForm({
    id: "detach", title: words.detachTitle(chat.name || chat.address), saveLabel: words.detach,
    fields: [quiet(isMain && chat.private ? words.detachOwner : words.detachWarning)],
    save: () => change("detach", "POST", { chat: chat.address }),
  });
  return row(chat.name || chat.address, [isPage ? words.thisPage : chat.name, facts(chat.address, wakes, hears)],
    hasTrigger && button(`trigger-${chat.address}`, words.setTrigger, () => openTrigger(chat, assistant, change)),
    !isPage && button(`detach-${chat.address}`, words.detach, detach));
}

/** @param {Chat} chat @param {string} assistant @param {Change} change */
function openTrigger(chat, assistant, change) {
  const trigger = h("input", { name: "trigger", placeholder: `@${assistant}`, maxLength: 100, autocapitalize: "off" });
  openForm({
    id: `trigger.${chat.address}`,
    title: chat.name || chat.address,
    fields: [
      field(words.trigger, trigger, words.triggerHint(assistant)),
      h("label", { className: "check" }, h("input", { type: "checkbox", name: "always" }), words.answerAll),
    ],
    values: { trigger: chat.trigger ?? "", always: chat.no_trigger ? "on" : "" },
    adapt: ({ always }) => (trigger.disabled = always !== ""),
    save: ({ trigger, always }) => change(`groups/${chat.folder}/attach`, "POST", { chat: chat.address, from: chat.folder, trigger: always ? "none" : trigger }),
  });
}

/** @param {Chat & {suggestion: string}} chat @param {Group[]} groups @param {Change} change */
function openAttach(chat, groups, change) {
  const name = h("input", { name: "name", pattern: "[^.].*", autocapitalize: "off", spellcheck: false });
  const nameField = field(words.newName, name);
  const warning = h("p", { className: "notice" }, chat.private ? words.becomesOwner : words.joinsMain);
  const choices = options([["", words.newGroup], ...groups.map(({ folder }) => /** @type {[string, string]} */ ([folder, folder]))]);
  /** @param {import("./dialog.js").Values} values */
  const chosen = ({ group, name }) => group || name.trim();
  openForm({
    id: `attach.${chat.address}`,
    title: chat.name || chat.address,
    fields: [field(words.group, h("select", { name: "group" }, ...choices), words.attachHint), nameField, warning],
    values: { name: chat.suggestion },
    adapt(values) {
      nameField.hidden = values.group !== "";
      name.required = values.group === "";
      warning.hidden = chosen(values).toLowerCase() !== "main";
    },
    saveLabel: words.attach,
    save: (values) => change(`groups/${encodeURIComponent(chosen(values))}/attach`, "POST", { chat: chat.address, from: "" }),
  });
}

/** @param {Group} group @param {Change} change */
async function openModel({ folder, own_model, thinking }, change) {
  /** @type {{models: string[] | null, levels: string[]}} */
  const { models, levels } = await ask("models");
  const known = h("datalist", { id: "models" }, ...(models ?? []).map((value) => h("option", { value })));
  const model = h("input", { name: "model", autocapitalize: "off", spellcheck: false });
  model.setAttribute("list", known.id);
  const level = h("select", { name: "thinking" }, h("option", { value: "" }, words.byDefault), ...options(levels.map((name) => [name, name])));
  openForm({
    id: `model.${folder}`,
    title: folder,
    fields: [field(words.model, model, words.modelHint), known, field(words.thinking, level)],
    values: { model: own_model, thinking },
    save: (values) => change(`groups/${folder}/model`, "PUT", values),
  });
}
