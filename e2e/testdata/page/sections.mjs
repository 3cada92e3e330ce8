import assert from "node:assert/strict";
import { cue, look, origin, say, see, visit } from "./browser.mjs";

await visit(async (page) => {
  const open = (name) => page.getByRole("link", { name, exact: true }).press("Enter");

  await say(page, "What did we spend on food in December? Remind me to check again on Fridays.");
  await see(page, "Markets");
  await page.getByRole("button", { name: "Add window" }).click();
  const family = page.getByRole("region", { name: "Chat with family" });
  await say(family, "Write up the shopping list for Saturday");
  await see(family, "no nuts");
  await look(page, "chat");

  await open("Groups");
  await see(page, "<i>Family</i>");
  await page.locator("section", { hasText: "telegram:-100123" }).getByText("Memory").click();
  await see(page, "Nobody here eats nuts.");
  await look(page, "groups");

  await open("Tasks");
  await see(page, "cron 0 18 * * 5");
  await page.getByText("Water the plants").click();
  await see(page, "delivered");
  await look(page, "tasks");

  await open("Cost");
  await page.getByRole("img", { name: /main \$0\.\d+, family \$0\.\d+/ }).last().focus();
  await see(page.locator(".readout"), "family $");
  await look(page, "cost");

  await open("Health");
  await see(page, "healthy");
  await see(page, "no trigger");
  await page.getByRole("button", { name: "Run the checks" }).click();
  await see(page, "chela.db is sound");
  await look(page, "health");

  await open("Policy");
  const verdict = page.locator(".verdict");
  const deny = page.getByLabel("Deny");
  await page.getByRole("textbox", { name: "Command" }).fill("terraform   apply");
  await see(verdict, "allowed");
  await deny.fill(String.raw`\bterraform\s+apply\b` + "\n(unclosed");
  await page.getByLabel("Strict rules").check();
  await page.getByRole("button", { name: "Save" }).click();
  await see(page.locator("footer"), "custom_deny_patterns");
  await deny.fill(String.raw`\bterraform\s+apply\b` + "\n\n");
  await see(verdict, "blocked");
  await look(page, "policy");
  await cue("unsaved");
  await page.getByRole("button", { name: "Save" }).click();
  await see(page, "Saved.");
  await page.reload();
  assert.equal(await deny.inputValue(), String.raw`\bterraform\s+apply\b`);

  await page.getByRole("button", { name: "Log out" }).click();
  await page.waitForURL(`${origin}/login`);
});
