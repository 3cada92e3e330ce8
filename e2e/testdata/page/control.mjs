// Tasks, groups and memory.

import assert from "node:assert/strict";
import { comeBack, cue, look, openSection, see, tabTo, visit } from "./browser.mjs";

await visit(async (page) => {
  const dialog = page.getByRole("dialog");
  const button = (within, name) => within.getByRole("button", { name, exact: true });
  const row = (name) => page.locator(".pane:not([inert])").getByRole("group", { name, exact: true });
  const standing = (name, state) => row(name).locator(".headline .badge", { hasText: new RegExp(`^${state}$`) });
  async function submit(name = "Save") {
    await button(dialog, name).click();
    await dialog.waitFor({ state: "detached" });
  }

  // A task is made and tried with the keyboard alone.
  await tabTo(page, page.getByRole("link", { name: "Tasks" }));
  await page.keyboard.press("Enter");
  await tabTo(page, button(page, "New task"));
  await page.keyboard.press("Enter");
  await dialog.waitFor();
  await page.keyboard.type("Water <b>it</b>");
  await tabTo(page, dialog.getByLabel("When"));
  await page.keyboard.press("End");
  await tabTo(page, dialog.getByRole("textbox", { name: "Interval" }));
  await page.keyboard.type("1s\n");
  await see(dialog, "the shortest interval is one minute");
  await look(page, "task-form");
  await page.keyboard.press("Backspace");
  await page.keyboard.type("h\n");
  await standing("Water <b>it</b>", "active").waitFor();
  await dialog.waitFor({ state: "detached" });
  await page.waitForFunction(() => document.activeElement.id === "task-new");
  await tabTo(page, button(row("Water <b>it</b>"), "Try"));
  await page.keyboard.press("Enter");
  await cue("tried");
  await comeBack(page);
  await see(row("Water <b>it</b>"), "done");
  assert.equal(await page.evaluate(() => document.activeElement.textContent), "Try");

  await standing("Book the dentist", "failed").and(page.locator(".bad")).waitFor();
  await standing("curl -f https://status.example.org", "failing").and(page.locator(".bad")).waitFor();
  await standing("Bins go out tonight", "not delivered").and(page.locator(".bad")).waitFor();
  await see(row("Renew the passport"), /15 Jan 2099, 0?9:00 Asia\/Tokyo/);
  await see(row("Renew the passport"), /Your time: 15 Jan 2099, 0?1:00/);
  await look(page, "tasks");
  await button(row("Sum up the news"), "Runs").click();
  await see(dialog, "Nothing new today.");
  await look(page, "task-runs");
  await submit("Close");

  // An edit that is not saved outlasts a reload.
  await button(row("Water <b>it</b>"), "Edit").click();
  await dialog.getByLabel("Text").fill("Water the fern");
  await page.reload();
  await button(row("Water <b>it</b>"), "Edit").click();
  await submit();
  await cue("edited");
  await button(row("Renew the passport"), "Edit").click();
  await dialog.getByLabel("Date and time").fill("2099-02-01T10:30");
  await submit();
  await see(row("Renew the passport"), "1 Feb 2099, 10:30 Asia/Tokyo");
  await button(row("Water the fern"), "Pause").click();
  await standing("Water the fern", "paused").waitFor();
  await button(row("Water the fern"), "Resume").click();
  await standing("Water the fern", "active").waitFor();
  await button(row("Water the fern"), "Cancel").click();
  await submit("Cancel the task");
  await standing("Water the fern", "cancelled").waitFor();

  await openSection(page, "Groups");
  const group = (name) => page.getByRole("region", { name, exact: true });
  await see(group("family"), "echo 'one\ntwo'");
  await look(page, "groups");
  await button(row("<i>Book club</i>"), "Attach").click();
  await dialog.getByLabel("Name of the new group").fill("Main");
  await see(dialog, "everyone in this chat will read");
  await look(page, "attach");
  await dialog.getByLabel("Name of the new group").fill("books");
  await submit("Attach");
  await button(group("books"), "Set the trigger").click();
  await dialog.getByLabel("Trigger").fill("@Librarian");
  await submit();
  await see(group("books"), "answers to @Librarian");
  await button(group("books"), "Set the model").click();
  await dialog.getByLabel("Model").fill("nobody/nothing");
  await button(dialog, "Save").click();
  await dialog.getByRole("alert").waitFor();
  await dialog.getByLabel("Model").fill("anthropic/claude-haiku-4-5");
  await dialog.getByLabel("Thinking").selectOption("low");
  await submit();
  await see(group("books"), "thinking: low");
  const revoke = button(group("family"), "Revoke");
  for (let left = 4; left > 0; left--) {
    await revoke.first().click();
    await revoke.nth(left - 1).waitFor({ state: "detached" });
  }
  await button(group("family"), "Detach").click();
  await submit("Detach");
  await button(row("Family"), "Attach").waitFor();

  const text = dialog.getByRole("textbox", { name: "Text" });
  await button(group("family"), "Memory").click();
  assert.equal(await text.inputValue(), "# Household\n\n- Keep __init__.py **empty**.\n");
  await text.fill("No nuts.\n");
  await page.keyboard.press("Escape");
  await cue("remembered");
  await button(group("family"), "Memory").click();
  assert.equal(await text.inputValue(), "No nuts.\n");
  await button(dialog, "Save").click();
  await see(dialog, "nothing was saved");
  await dialog.getByText("History", { exact: true }).click();
  await dialog.locator(".version summary").first().click();
  await see(dialog.locator("pre"), "Written meanwhile");
  await look(page, "memory");
  await button(dialog, "Save").click();
  await see(dialog, "Saved.");
  await cue("saved");
  await button(dialog, "Undo the last change").click();
  await see(dialog, "taken back");
  assert.equal(await text.inputValue(), "Written meanwhile\n");

  await dialog.getByLabel("File").selectOption("notes/garden.md");
  await page.waitForFunction(() => document.querySelector("dialog textarea")?.value === "Leeks in bed 2.\n");
  await dialog.getByLabel("File").selectOption("New note…");
  await dialog.getByLabel("Name of the note").fill("notes/../../escape");
  await button(dialog, "Start the note").click();
  await see(dialog, "is not a memory file");
  await dialog.getByLabel("File").selectOption("New note…");
  await dialog.getByLabel("Name of the note").fill("notes/菜谱");
  await button(dialog, "Start the note").click();
  await text.fill("Soup");
  await button(dialog, "Save").click();
  await see(dialog, "Saved.");
});
