// The command policy, and logging in and out.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { comeBack, cue, link, look, openSection, origin, see, visit } from "./browser.mjs";

// Someone else's server on this machine. By the name localhost it is another site.
let cookie;
const other = createServer((request, response) => {
  cookie ??= request.headers.cookie;
  response.setHeader("Content-Type", "text/html").end(`<a href="${origin}/#tasks">Chela</a>`);
}).listen(0, "127.0.0.1");
await once(other, "listening");
const [otherSite, otherPort] = ["localhost", "127.0.0.1"].map((host) => `http://${host}:${other.address().port}/`);

await visit(async (page, context) => {
  const section = await openSection(page, "Policy");
  const verdict = section.locator(".verdict");
  const command = section.getByRole("textbox", { name: "Command" });
  const deny = section.getByLabel("Deny");
  const setting = (name) => section.locator(".setting", { hasText: name });
  const save = () => section.getByRole("button", { name: "Save" }).click();

  // The file says off, and the environment on.
  await see(setting("Also from chats"), "CHELA_TOOLS_EXEC_ALLOW_REMOTE");
  assert.ok(await section.getByLabel("Also from chats").isChecked());
  assert.ok(await section.getByLabel("Also from chats").isDisabled());
  await see(section, "CHELA_TOOLS_EXEC_CUSTOM_DENY_PATTERNS");

  await command.fill("wget example.org");
  await see(verdict, "allowed");
  await deny.fill("(unclosed");
  await section.getByLabel("Strict rules").check();
  await see(setting("Strict rules"), "Not saved. In force: off.");
  await save();
  await see(section.locator("footer"), "invalid pattern `(unclosed`");
  await deny.fill(" ^wget \n\n");
  await see(verdict, "blocked");
  await see(verdict, "once you save");
  await look(page, "policy");

  await openSection(page, "Cost");
  await page.reload();
  await openSection(page, "Policy");
  await see(setting("Strict rules"), "Not saved");
  await cue("changed elsewhere");
  await save();
  await see(section, "Saved, and in force.");
  assert.equal(await deny.inputValue(), "^curl\n^wget");
  assert.equal(await section.getByLabel("Timeout").inputValue(), "700");

  // One pattern with a comma is not two patterns.
  await deny.fill("^curl,^wget");
  await page.reload();
  await see(setting("Also from chats"), "CHELA_TOOLS_EXEC_ALLOW_REMOTE");
  assert.equal(await deny.inputValue(), "^curl,^wget");
  await section.getByRole("button", { name: "Discard" }).click();

  await command.fill("curl example.org");
  await see(verdict, "In family, where it is always allowed");
  await section.getByRole("button", { name: "Revoke" }).click();
  await see(section, "No command has been approved");

  await cue("a command runs");
  await comeBack(page);
  await section.getByRole("switch", { name: "Strict rules", checked: false }).waitFor();
  await section.getByLabel("Run commands").uncheck();
  await save();
  await see(section, "Saved, and in force.");
  await cue("the command ends");

  // An owner who is logged in gets to the page by a used link, and from another site.
  await page.goto(link);
  await page.waitForURL(`${origin}/`);
  const visitor = await context.newPage();
  await visitor.goto(otherSite);
  await visitor.getByRole("link").click();
  await see(visitor, "Nothing is scheduled");

  // A server on another port of the host is sent the cookie, which opens nothing.
  await visitor.goto(otherPort);
  await visitor.close();
  assert.match(cookie, /chela_/);
  assert.equal((await fetch(`${origin}/page/groups`, { headers: { cookie } })).status, 401);

  await page.bringToFront();
  await openSection(page, "Tasks");
  await cue("stop");
  await comeBack(page);
  await see(page, "What you see may be out of date");
  await page.getByRole("button", { name: "Log out" }).click();
  await see(page, "This browser is logged out");
  await look(page, "logged-out");
  await cue("start");
  await page.goto(origin);
  await page.getByLabel("paste the link").fill(link);
  await page.keyboard.press("Enter");
  await see(page, "This link is used or too old");
  await look(page, "login");
  await page.getByLabel("paste the link").fill(process.env.SPARE_LINK);
  await page.keyboard.press("Enter");
  await page.getByRole("button", { name: "Log out" }).click();
  await page.waitForURL(`${origin}/login`);
}, { alsoAllowed: [otherSite, otherPort] });
