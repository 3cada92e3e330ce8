import assert from "node:assert/strict";
import { cue, look, say, see, visit } from "./browser.mjs";

await visit(async (page) => {
  const request = (text) => page.locator("article.request", { hasText: text });

  await say(page, "Read two pages");
  await request("/refused").getByRole("button", { name: "No", exact: true }).click();
  await request("/allowed").getByRole("button", { name: "Always" }).waitFor();
  await look(page, "site");
  await request("/allowed").getByRole("button", { name: "Always" }).click();
  await see(page, "I have read it.");
  assert.equal(await page.locator(".approve button").count(), 0);
  await cue("approved");

  await page.getByRole("link", { name: "Groups", exact: true }).click();
  const takeBack = page.getByRole("button", { name: "Revoke" });
  await takeBack.waitFor();
  await look(page, "sites");
  await takeBack.click();
  await takeBack.waitFor({ state: "detached" });
});
