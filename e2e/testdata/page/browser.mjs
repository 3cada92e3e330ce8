// Starts Chromium for a script, and logs in by the link in LINK.

import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const { chromium } = createRequire(process.env.PLAYWRIGHT)("playwright-core");
const answers = createInterface({ input: process.stdin })[Symbol.asyncIterator]();

export const link = process.env.LINK;
export const origin = new URL(link).origin;

/** Has the Go test do something, and waits until it has. */
export async function cue(name) {
  console.log(name);
  await answers.next();
}

/** Fails if the page throws, breaks its content policy, or asks for anything from elsewhere. */
export async function visit(steps) {
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: ["--disable-background-networking", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
  const context = await browser.newContext({ viewport: { width: 1200, height: 760 }, locale: "en-GB", timezoneId: "Europe/Paris" });
  context.setDefaultTimeout(60_000);
  const faults = [];
  context.on("weberror", (error) => faults.push(error.error().stack));
  context.on("console", (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()));
  context.on("request", (request) => {
    const told = request.url().split("#")[0] + request.headers().referer;
    if (!told.startsWith(origin) || told.includes(link.split("#")[1])) faults.push(`asked for ${told}`);
  });
  const page = await context.newPage();
  try {
    await page.goto(link);
    await page.getByLabel("Message", { exact: true }).waitFor();
    await steps(page, context);
  } catch (error) {
    faults.push(error.stack, await page.locator("body").innerText());
  } finally {
    await browser.close();
  }
  assert.deepEqual(faults, []);
  process.exit(0);
}

export async function say(within, text) {
  await within.getByLabel("Message", { exact: true }).fill(text);
  await within.getByLabel("Message", { exact: true }).press("Enter");
}

export const see = (within, text) => within.getByText(text).filter({ visible: true }).first().waitFor();

/** Checks that the page fits a phone. With SCREENSHOTS set to a folder, it also saves how it looks. */
export async function look(page, name) {
  const desk = page.viewportSize();
  for (const [size, colorScheme, viewport] of [["phone", "dark", { width: 390, height: 760 }], ["dark", "dark", desk], ["light", "light", desk]]) {
    await page.setViewportSize(viewport);
    await page.emulateMedia({ colorScheme });
    const spill = await page.evaluate(() => [document.documentElement, document.querySelector("main")].map((e) => e.scrollWidth - e.clientWidth));
    assert.deepEqual(spill, [0, 0], `${name} is too wide (${size})`);
    if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}-${size}.png`, caret: "initial" });
  }
}
