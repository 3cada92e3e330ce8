// Shows the section that the address names.

import { chat } from "./chat.js";
import { cost } from "./cost.js";
import { fill, problem, sheet } from "./dom.js";
import { policy } from "./policy.js";
import { groups, health, tasks } from "./reports.js";
import { ask } from "./server.js";

/** Each gets a signal that tells it when it is left. @type {Record<string, (left: AbortSignal) => Promise<HTMLElement>>} */
const sections = { chat, groups, tasks, cost, health, policy };

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
let visit = new AbortController();

async function show() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const name = Object.keys(sections).find((name) => location.hash === `#${name}`) ?? "chat";
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.getAttribute("href") === `#${name}` ? "page" : null;
  const content = await sections[name](signal).catch((error) => sheet("That did not load", "", problem(error)));
  if (signal.aborted) return;
  fill(main, content);
  if (name === "chat" && matchMedia("(pointer: fine)").matches) main.querySelector("textarea")?.focus();
}

document.querySelector("#logout")?.addEventListener("click", async () => {
  await ask("logout", "POST");
  location.replace("/login");
});
addEventListener("hashchange", show);
await show();
