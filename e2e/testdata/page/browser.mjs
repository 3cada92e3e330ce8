// Starts the browser in BROWSER for a script, and logs in by the link in LINK.

import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const { chromium, firefox } = createRequire(process.env.PLAYWRIGHT)("playwright-core");
const answers = createInterface({ input: process.stdin })[Symbol.asyncIterator]();

export const isFirefox = process.env.BROWSER.includes("firefox");
export const link = process.env.LINK;
export const origin = new URL(link).origin;

/** Has the Go test do something, and waits until it has. */
export async function cue(name) {
  console.log(name);
  await answers.next();
}

/** Neither browser can look a name up, so it reaches only the test's own server. */
function launch() {
  const executablePath = process.env.BROWSER;
  if (isFirefox) {
    // This channel drives an ordinary Firefox, by WebDriver BiDi.
    const firefoxUserPrefs = { "network.dns.disabled": true, "network.proxy.type": 0, "ui.primaryPointerCapabilities": 6, "ui.allPointerCapabilities": 6 };
    return firefox.launch({ executablePath, channel: "moz-firefox", firefoxUserPrefs });
  }
  const args = ["--disable-background-networking", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  return chromium.launch({ executablePath, args });
}

/** Fails if the page throws, breaks its content policy, or asks for anything from elsewhere. */
export async function visit(steps) {
  const browser = await launch();
  const context = await browser.newContext({ viewport: { width: 1200, height: 760 }, locale: "en-GB", timezoneId: "Europe/Paris" });
  context.setDefaultTimeout(Number(process.env.PATIENCE_MS ?? 60_000));
  const faults = [];
  context.on("weberror", (error) => faults.push(error.error().stack));
  context.on("console", (message) => /Content.Security|Trusted/.test(message.text()) && faults.push(message.text()));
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
  for (const fault of faults) console.error(fault);
  process.exit(faults.length > 0 ? 1 : 0);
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
    await page.evaluate((scheme) => (document.documentElement.style.colorScheme = scheme), colorScheme); // Firefox cannot emulate it
    const spill = await page.evaluate(() => [document.documentElement, document.querySelector(".pane:not([inert]), .login main")].map((e) => e.scrollWidth - e.clientWidth));
    assert.deepEqual(spill, [0, 0], `${name} is too wide (${size})`);
    if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${isFirefox ? "firefox-" : ""}${name}-${size}.png`, caret: "initial" });
  }
}
