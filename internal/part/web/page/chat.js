// The chat section: which windows are open, and the one stream that feeds them.

import { fill, h } from "./dom.js";
import { withKey } from "./key.js";
import { askGroups } from "./server.js";
import { ChatWindow } from "./window.js";

const maxWindows = 4;
const layoutKey = "chela.windows";

/** They outlive the section, so that what is half typed is still there. @type {Map<string, ChatWindow>} */
const windows = new Map();

/** @returns {import("./main.js").Section} */
export function chat() {
  const element = h("div", { className: "whole" });
  /** @param {AbortSignal} left */
  async function enter(left) {
    fill(element, await makeWindows(left));
    if (matchMedia("(pointer: fine)").matches) element.querySelector("textarea")?.focus();
  }
  return { element, enter };
}

/** @param {AbortSignal} left */
async function makeWindows(left) {
  const { name, groups } = await askGroups();
  const folders = groups.map((group) => group.folder);
  let open = (localStorage.getItem(layoutKey) ?? "").split(" ").filter((folder) => folders.includes(folder));
  const stage = h("div", { className: "windows" });
  const offline = h("p", { className: "offline", role: "status", hidden: true }, "Chela does not answer. Trying again…");
  /** @type {EventSource | undefined} */
  let events;

  /** @param {string[]} wanted @param {string} [focus] */
  function arrange(wanted, focus) {
    open = wanted.length > 0 ? wanted : ["main"];
    localStorage.setItem(layoutKey, open.join(" "));
    fill(stage, ...open.map(frame));
    if (focus) stage.querySelectorAll("select")[open.indexOf(focus)].focus();
    follow();
  }

  /** @param {string} folder */
  function frame(folder) {
    const window = windows.get(folder) ?? new ChatWindow(folder, name);
    windows.set(folder, window);
    const others = open.filter((other) => other !== folder);
    const free = folders.filter((other) => !others.includes(other));
    const choice = h("select", { ariaLabel: "Group" }, ...free.map((other) => h("option", { selected: other === folder }, other)));
    choice.onchange = () => arrange(open.with(open.indexOf(folder), choice.value), choice.value);
    const next = open.length < maxWindows && folders.find((other) => !open.includes(other));
    const header = h("header", {}, choice,
      h("span", { className: "quiet model" }, groups[folders.indexOf(folder)].model),
      next && h("button", { className: "plain add", onclick: () => arrange([...open, next], next) }, "Add window"),
      others.length > 0 && h("button", { className: "plain", ariaLabel: `Close ${folder}`, onclick: () => arrange(others, others[0]) }, "✕"));
    return h("section", { className: "window", ariaLabel: `Chat with ${folder}` }, header, window.log, window.composer);
  }

  // A hidden tab lets go of its connection: a browser has only six for one host.
  function follow() {
    events?.close();
    if (left.aborted || document.hidden) return;
    events = new EventSource(withKey(`/page/chats?${new URLSearchParams(open.map((folder) => ["group", folder]))}`));
    events.addEventListener("entries", ({ data }) => {
      const { group, entries } = JSON.parse(data);
      offline.hidden = true;
      windows.get(group)?.showEntries(entries);
    });
    events.addEventListener("activity", ({ data }) => {
      const { group, activity } = JSON.parse(data);
      windows.get(group)?.showActivity(activity);
    });
    events.onerror = async () => {
      offline.hidden = false;
      const now = await askGroups().catch(() => undefined); // also finds out if the login has ended
      if (now && open.some((folder) => !now.groups.some((group) => group.folder === folder))) location.reload();
      else if (events?.readyState === EventSource.CLOSED) setTimeout(follow, 3000);
    };
  }

  document.addEventListener("visibilitychange", follow, { signal: left });
  left.addEventListener("abort", follow);
  arrange(open);
  return h("div", { className: "chat" }, offline, stage);
}
