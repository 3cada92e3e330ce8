import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { cue, link, look, origin, say, see, visit } from "./browser.mjs";

await visit(async (page, context) => {
  assert.equal(page.url(), `${origin}/`);
  await look(page, "empty");

  // The box has the focus. The answer streams, and outlives a reload.
  await page.keyboard.type("Tell me slowly");
  await page.keyboard.press("Enter");
  await see(page.locator(".draft"), "Slow and steady");
  await page.reload();
  await see(page.locator(".draft"), "Slow and steady");
  const second = await context.newPage();
  await second.goto(origin);
  await cue("release");
  await see(second.getByRole("log"), "Slow and steady");
  await second.close();
  await page.bringToFront();
  await see(page.getByRole("log"), "Slow and steady");

  await say(page, "Show <b>markup</b>");
  await see(page.locator("strong"), "bold");
  await see(page, "<img src=x onerror=alert(1)>");
  await see(page, "Show <b>markup</b>");
  assert.deepEqual(await page.locator(".text a").evaluateAll((links) => links.map((a) => a.href)), ["https://example.org/pixel.png"]);
  assert.deepEqual(await page.locator(".text a").allTextContents(), ["https://example.org/pixel.png"]);
  assert.equal(await page.locator(".log img, .log script").count(), 0);
  assert.doesNotMatch(await page.getByRole("log").innerText(), /private thought/);

  await page.locator("input[type=file]").setInputFiles({ name: "page.html", mimeType: "text/html", buffer: Buffer.from("<script>alert(1)</script>") });
  await say(page, "Send it back");
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name: "page.html" }).click()]);
  assert.equal(await readFile(await download.path(), "utf8"), "<script>alert(1)</script>");
  const headers = (await context.request.get(download.url())).headers();
  assert.equal(headers["content-type"], "application/octet-stream");
  assert.match(headers["content-security-policy"], /sandbox/);
  await see(page, "It is sent.");

  await say(page, "Wait for ever");
  await see(page.locator(".steps"), "sleep 600");
  await look(page, "working");
  await page.getByRole("button", { name: "Stop" }).click();
  await see(page, "Stopped.");
  await see(page.locator(".fate"), "stopped");

  await say(page, "Do what is forbidden");
  await see(page, "I have asked.");
  await look(page, "approval");
  assert.deepEqual(await page.locator(".approve button").allTextContents(), ["Approve once", "Always in this group", "No"]);
  await page.getByRole("button", { name: "Approve" }).press("Enter");
  await see(page, "The command said forbidden");
  assert.equal(await page.getByRole("button", { name: "Approve" }).count(), 0);

  // Windows are kept by the browser, and each is its own chat.
  await page.getByRole("button", { name: "Add window" }).click();
  await page.reload();
  const family = page.getByRole("region", { name: "Chat with family" });
  await say(family, "/status");
  await see(family, "Group: family");
  assert.equal(await page.getByRole("region", { name: "Chat with main" }).getByText("Group: family").count(), 0);

  await cue("restart");
  await say(family, "/help");
  await see(family, "answer a request");

  await cue("revoke");
  await page.waitForURL(`${origin}/login`);
  await page.goto(link);
  await see(page, "This link is used or too old");
  await look(page, "login");
});
