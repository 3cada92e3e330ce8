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
    const firefoxUserPrefs = {
      "network.dns.disabled": true, "network.proxy.type": 0, "ui.primaryPointerCapabilities": 6, "ui.allPointerCapabilities": 6,
      "browser.download.alwaysOpenPanel": false, // it would take the keyboard from the page
    };
    return firefox.launch({ executablePath, channel: "moz-firefox", firefoxUserPrefs });
  }
  const args = ["--disable-background-networking", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"];
  return chromium.launch({ executablePath, args });
}

/** Fails if the page throws, breaks its content policy, or asks for anything from elsewhere. */
export async function visit(steps, { alsoAllowed = [] } = {}) {
  const browser = await launch();
  const context = await browser.newContext({ viewport: { width: 1200, height: 760 }, locale: "en-GB", timezoneId: "Europe/Paris" });
  context.setDefaultTimeout(Number(process.env.PATIENCE_MS ?? 60_000));
  const faults = [];
  // Firefox reports a stream that Chela has ended or refused as if the page had thrown.
  context.on("weberror", (error) => /connection to.*\/page\/chats/.test(error.error().stack) || faults.push(error.error().stack));
  context.on("console", (message) => /Content.Security|Trusted/.test(message.text()) && faults.push(message.text()));
  context.on("request", (request) => {
    const told = request.url().split("#")[0] + request.headers().referer;
    if (![origin, ...alsoAllowed].some((own) => told.startsWith(own)) || told.includes(link.split("#")[1])) faults.push(`asked for ${told}`);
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
  const isFromScreenshot = (fault) => isFirefox && process.env.SCREENSHOTS && fault.includes("style-src-elem"); // Playwright adds a style
  const own = faults.filter((fault) => !isFromScreenshot(fault));
  for (const fault of own) console.error(fault);
  process.exit(own.length > 0 ? 1 : 0);
}

/** Runs in the page. A checkbox is touched by its label. */
function smallTargets() {
  const targets = document.querySelectorAll("button, select, textarea, summary, nav a, input:not([type=checkbox]), label:has([type=checkbox])");
  const isSmall = ({ width, height }) => Math.min(width, height) < 43.9;
  return [...targets].filter((e) => e.checkVisibility({ visibilityProperty: true }) && isSmall(e.getBoundingClientRect())).map((e) => e.outerHTML.slice(0, 120));
}

/** Goes to a section, and returns it. */
export async function openSection(page, name) {
  await page.getByRole("link", { name, exact: true }).click();
  await page.locator(`nav a[aria-current][aria-label="${name}"]`).waitFor();
  return page.locator(".pane:not([inert])");
}

/** Comes back to the window, as from a terminal. The page then looks at once for what has changed. */
export const comeBack = (page) => page.evaluate(() => dispatchEvent(new Event("focus")));

/** Reaches a control with the Tab key alone. */
export async function tabTo(page, control) {
  for (let presses = 0; !(await control.evaluate((e) => e === document.activeElement)); presses++) {
    assert.ok(presses < 60, `Tab does not reach ${control}`);
    // Past the page's end, Firefox would keep the focus in its own toolbar.
    const isBehind = await control.evaluate((e) => document.activeElement.compareDocumentPosition(e) & Node.DOCUMENT_POSITION_PRECEDING);
    await page.keyboard.press(isBehind ? "Shift+Tab" : "Tab");
  }
}

export async function say(within, text) {
  await within.getByLabel("Message", { exact: true }).fill(text);
  await within.getByLabel("Message", { exact: true }).press("Enter");
}

export const see = (within, text) => within.getByText(text).filter({ visible: true }).first().waitFor();

/** Checks that the page fits a phone. With SCREENSHOTS set to a folder, it also saves how it looks. */
export async function look(page, name) {
  const desk = page.viewportSize();
  const phone = { width: 390, height: 760 };
  const forScreenshots = process.env.SCREENSHOTS ? [["phone-light", "light", phone], ["dark", "dark", desk]] : [];
  for (const [size, colorScheme, viewport] of [["phone", "dark", phone], ...forScreenshots, ["light", "light", desk]]) {
    await page.setViewportSize(viewport);
    await page.evaluate((scheme) => (document.documentElement.style.colorScheme = scheme), colorScheme); // Firefox cannot emulate it
    const spill = await page.evaluate(() => [document.documentElement, document.querySelector("dialog[open]") ?? document.querySelector(".pane:not([inert]), .login main")].map((e) => e.scrollWidth - e.clientWidth));
    assert.deepEqual(spill, [0, 0], `${name} is too wide (${size})`);
    if (size === "phone") assert.deepEqual(await page.evaluate(smallTargets), [], `${name} has small touch targets`);
    if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${isFirefox ? "firefox-" : ""}${name}-${size}.png`, caret: "initial" });
  }
}
