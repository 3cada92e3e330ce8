// Health and cost, and every section in Chinese.

import assert from "node:assert/strict";
import { comeBack, cue, look, openSection, see, visit } from "./browser.mjs";

await visit(async (page) => {
  const card = (name) => page.getByRole("region", { name, exact: true });
  const entry = (within, text) => within.locator(".row", { hasText: text });

  let section = await openSection(page, "Cost");
  await see(card("Guests today"), "$0.30");
  await see(card("Guests today"), "of $5.00");
  await see(section.getByRole("row", { name: /^family/ }), "≈");
  assert.doesNotMatch(await section.getByRole("row", { name: /^main/ }).innerText(), /≈/);
  const day = (back) => new Date(Date.parse(new Date().toLocaleDateString("sv", { timeZone: "Europe/Paris" })) - back * 86_400_000);
  const period = (days) => page.evaluate(([from, to]) => new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeZone: "UTC" }).formatRange(from, to), [+day(days - 1), +day(0)]);
  await see(card("This period"), await period(30));
  await see(card("The tasks that cost most"), "Sum up the news");
  await look(page, "cost");
  await section.getByRole("combobox", { name: "Period" }).selectOption("365");
  await see(card("This period"), await period(365));
  await look(page, "cost-year");

  // Chatter that came later hides no problem.
  section = await openSection(page, "Health");
  const [problems, activity] = [card("Problems"), card("What has happened")];
  await see(entry(problems, "Is the boiler on?").locator(".badge.bad"), "model error");
  await see(entry(problems, "When is the match?").locator(".badge.bad"), "not delivered");
  await see(entry(problems, "When is the match?"), "bot was kicked");
  await see(entry(problems, "Book the dentist").locator(".badge.bad"), "failed");
  assert.equal(await entry(problems, "status.example.org").count(), 1); // though it fails every day
  assert.equal(await problems.getByText("Chatter").count(), 0);
  await see(card("Channels"), "healthy");
  await look(page, "health");
  await section.getByRole("button", { name: "Run the checks" }).click();
  await see(section, "chela.db is sound");
  await section.getByLabel("Show").selectOption("Messages");
  await section.getByLabel("Group").selectOption("family");
  await entry(problems, "Book the dentist").waitFor({ state: "detached" });
  await see(activity, "Chatter 29");
  await activity.getByRole("button", { name: "Older" }).click();
  await see(entry(activity, "When is the match?"), "not delivered");
  await activity.getByRole("button", { name: "Newer" }).click();
  await see(activity, "Page 1");

  // Nothing is pressed from here on: the page keeps itself current.
  await cue("break");
  await see(activity, "Just now");
  await see(page.getByRole("alert"), "config.json is broken");
  await look(page, "broken");
  await cue("mend in Chinese");
  await comeBack(page);
  await see(page.locator(".badge"), "未送达");
  assert.equal(await page.getByRole("alert").count(), 0);
  await look(page, "zh-health");
  for (const [name, text] of [["任务", "下次运行"], ["群组", "挂载的文件夹"], ["费用", "访客今天"], ["策略", "echo 'one"]]) {
    await see(await openSection(page, name), text);
    await look(page, `zh-${name}`);
  }
});
