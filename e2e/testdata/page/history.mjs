import assert from "node:assert/strict";
import { cue, isFirefox, look, origin, say, see, visit } from "./browser.mjs";

await visit(async (page, context) => {
  const log = page.getByRole("log");
  const list = page.getByRole("complementary");
  const press = (name) => page.getByRole("button", { name }).first().press("Enter");
  const open = (name) => page.getByRole("link", { name, exact: true }).press("Enter");
  const topOf = (text) => log.getByText(text).evaluate((element) => element.getBoundingClientRect().top);
  async function staysAt(text, top) {
    const now = await topOf(text);
    assert.ok(Math.abs(now - top) < 2, `${text} has moved from ${top} to ${now}`);
  }

  // Earlier messages come above those in sight, which stay where they are, also through a reload.
  await see(log, "day 365?");
  await page.locator(".log").evaluate((element) => element.scrollTo(0, 0));
  await see(page, "Go to the latest");
  const top = await topOf("day 341?");
  await press("Load earlier messages");
  await see(log, "day 320?");
  await staysAt("day 341?", top);
  await open("Cost");
  await open("Chat");
  await staysAt("day 341?", top);
  await page.reload();
  await staysAt("day 341?", top);

  // A search leads to a message of any age, with those around it.
  await press("Conversations");
  await page.getByRole("searchbox").fill("walking 17");
  await press(/walk on day 17\?/);
  await see(log.locator(".found"), "day 17?");
  await see(page, "are kept for 30 days");
  await look(page, "search");
  await press("Load later messages");
  await see(log, "day 60?");
  await press("Go to the latest");
  await see(log, "day 365?");

  // The list has every channel, with its tool calls.
  await page.getByRole("searchbox").fill("");
  await see(list, "Terminal");
  await press("Show more");
  await see(list, "dinner on day 300?");
  await press(/How is the weather\?.*Telegram/s);
  await see(log.locator(".call"), "echo sunny");
  await see(page, "Here you can only read it.");
  await look(page, "telegram");
  await press(/A note from the terminal/);
  await see(log, "Noted at the terminal.");

  await press("New conversation");
  await see(log, "This is a new conversation.");
  await say(page, "Begin again");
  await see(log, "A fresh start.");
  assert.doesNotMatch(await log.innerText(), /How far/);
  await page.getByRole("searchbox").fill("11315");
  await press(/You walked/);
  await see(page, "This conversation has ended.");
  await press("Back to the current chat");
  await press("Conversations");

  await say(page, "/model anthropic/claude-haiku-4-5");
  await see(page.locator(".window > header"), "claude-haiku-4-5");
  await cue("add a group");
  await page.getByRole("option", { name: "club" }).waitFor({ state: "attached" });

  // A reply is unread until it has been in sight.
  await cue("hold");
  await say(page, "What should I do today?");
  await see(page, "Working");
  await open("Cost");
  await cue("release");
  await see(page.locator("#count-chat"), "1");
  assert.equal(await page.title(), "(1) Chela");
  const seen = page.waitForResponse(/\/seen/);
  await open("Chat");
  await see(log, "Unread");
  await seen;
  await look(page, "unread");
  await page.reload();
  await see(log, "Water the plants");
  assert.equal(await log.getByText("Unread").filter({ visible: true }).count(), 0);

  const manifest = await (await fetch(origin + (await page.locator("link[rel=manifest]").getAttribute("href")))).json();
  for (const { src, type } of manifest.icons) assert.equal((await fetch(origin + src)).headers.get("content-type"), type);

  await cue("chinese");
  await page.reload();
  await page.getByRole("button", { name: "发送" }).waitFor();
  await press("对话列表");
  await see(list, "终端");
  await look(page, "chinese");
  await press("对话列表");

  if (isFirefox) return; // it can neither become a phone nor judge a manifest
  const tools = await context.newCDPSession(page);
  const { installabilityErrors } = await tools.send("Page.getInstallabilityErrors");
  assert.deepEqual(installabilityErrors.filter(({ errorId }) => errorId !== "in-incognito"), []);
  await tools.send("Emulation.setTouchEmulationEnabled", { enabled: true });
  const box = page.getByLabel("消息", { exact: true });
  await box.pressSequentially("a\nb");
  assert.equal(await box.inputValue(), "a\nb");
});
