import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { cue, link, look, origin, say, see, visit } from "./browser.mjs";

await visit(async (page, context) => {
  assert.equal(page.url(), `${origin}/`);
  await look(page, "empty");
  const box = page.getByLabel("Message", { exact: true });
  const attach = (files) => page.locator("input[type=file]").setInputFiles(files);

  // The box has the focus. The answer streams, and outlives a reload.
  await page.keyboard.type("Tell me slowly");
  await page.keyboard.press("Enter");
  await see(page.locator(".draft"), "Slow and steady");
  await page.reload();
  await see(page.locator(".draft"), "Slow and steady");
  await cue("release");
  await see(page.getByRole("log"), "Slow and steady");

  await say(page, "Show <b>markup</b>");
  await see(page.locator("strong"), "bold");
  await see(page, "<img src=x onerror=alert(1)>");
  await see(page, "Show <b>markup</b>");
  await page.locator("[role=log] table").waitFor();
  assert.deepEqual(await page.locator("[role=log] th").allTextContents(), ["Day", "Where", "Who comes along", "Cost"]);
  assert.deepEqual(await page.locator("[role=log] ol > li").evaluateAll((items) => items.map((item) => item.value)), [3, 7]);
  await page.getByRole("log").getByRole("heading", { name: "Plan" }).waitFor();
  await look(page, "markdown");
  await page.getByRole("button", { name: "Copy" }).click();
  await see(page, "Copied");
  await box.press("Control+v");
  assert.equal(await box.inputValue(), "ls -l\n  pwd");
  assert.deepEqual(await page.locator("[role=log] a").evaluateAll((links) => links.map((a) => a.href)), ["https://example.org/pixel.png"]);
  assert.deepEqual(await page.locator("[role=log] a").allTextContents(), ["https://example.org/pixel.png"]);
  assert.equal(await page.locator(".log img, .log script").count(), 0);
  assert.doesNotMatch(await page.getByRole("log").innerText(), /private thought/);

  // A message whose response is lost is sent again, even after a reload or by hand. The Go test counts its runs.
  await cue("lose");
  await say(page, "Do it once");
  await see(page, "No answer yet");
  await page.reload();
  await see(page, "No answer yet");
  await page.getByRole("button", { name: "Cancel" }).click();
  assert.equal(await box.inputValue(), "Do it once");
  await box.press("Enter");
  await see(page, "No answer yet");
  await cue("mend");
  await page.locator(".outgoing").waitFor({ state: "detached" });
  await see(page.getByRole("log"), "Only once.");
  assert.equal(await page.getByRole("log").getByText("Only once.").count(), 1);

  // A slow upload shows its progress, and what is attached meanwhile stays for the next message.
  await cue("hold");
  await attach({ name: "page.html", mimeType: "text/html", buffer: Buffer.from("<script>alert(1)</script>") });
  await say(page, "Send it back");
  await page.getByRole("progressbar").waitFor();
  await page.evaluate(async () => {
    const picture = await (await fetch("/icon-192.png")).blob();
    const give = (type, field, ...files) => {
      const data = new DataTransfer();
      for (const file of files) data.items.add(file);
      const event = new Event(type, { bubbles: true, cancelable: true });
      document.querySelector(".box textarea").dispatchEvent(Object.assign(event, { [field]: data }));
    };
    give("paste", "clipboardData", new File([picture], "pasted.png", picture));
    give("drop", "dataTransfer", new File([picture], "dropped.png", picture), new File([new Uint8Array(25 << 20)], "film.mp4"));
  });
  await see(page, "film.mp4 was not attached. A message can have 25 MiB of files.");
  await page.locator(".composer canvas").nth(1).waitFor();
  await look(page, "upload");
  await cue("pass");
  // The owner's upload and the reply's file have the same name, and each has its own route.
  for (const route of ["attachments", "files"]) {
    const link = page.getByRole("link", { name: "page.html" }).and(page.locator(`[href*="/${route}/"]`));
    const [download] = await Promise.all([page.waitForEvent("download"), link.click()]);
    assert.equal(await readFile(await download.path(), "utf8"), "<script>alert(1)</script>");
    const headers = (await context.request.get(download.url())).headers();
    assert.equal(headers["content-type"], "application/octet-stream");
    assert.match(headers["content-security-policy"], /sandbox/);
  }
  await see(page, "It is sent.");

  await say(page, "/status");
  await see(page, "Group: main");
  await see(page, "Nice pictures.");
  await page.waitForFunction(() => [...document.querySelectorAll(".mine img")].filter((img) => img.naturalWidth === 192).length === 2);

  await say(page, "Wait for ever");
  await see(page.locator(".output"), "half2way");
  await look(page, "working");
  await page.getByRole("button", { name: "Stop" }).click();
  await see(page, "Stopped.");
  await see(page.locator(".fate"), "stopped");

  // The calls outlast Stop and a restart, and so does what is half typed.
  await box.fill("Half a thought");
  await cue("stop");
  await see(page, "Chela does not answer");
  await cue("serve");
  await page.getByText("Chela does not answer").waitFor({ state: "hidden" });
  await page.reload();
  await see(page, "First I count.");
  assert.equal(await box.inputValue(), "Half a thought");
  const count = page.locator(".call", { hasText: "seq 1000" });
  assert.equal(await count.locator("summary code").innerText(), "# all of them\nseq 1000");
  await count.locator("summary").press("Enter");
  await see(count, /^1\s+2\s[\d\s]*999\s+1000\s*$/);
  await page.locator("summary", { hasText: "list.txt" }).press("Enter");
  await see(page.locator("del"), "rye");
  await see(page.locator("ins"), "oats");
  await see(page.locator(".call", { hasText: "sleep 600" }), "failed");
  await look(page, "calls");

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
  await look(page, "windows");

  // This comes last, since Firefox never gives the first tab its focus back.
  const second = await context.newPage();
  await second.goto(origin);
  await see(second, "The command said forbidden");
  await second.close();
  await page.bringToFront();

  await cue("revoke");
  await page.waitForURL(`${origin}/login`);
  await page.goto(link);
  await see(page, "This link is used or too old");
  await look(page, "login");
});
