// The login page. A link has its token in the fragment, so that no log or referrer gets it.

import { fill, h } from "./dom.js";
import { keepKey, withKey } from "./key.js";
import { words } from "./words/login.js";

const tokenPattern = /chela_\w+/;

const complaint = h("p", { className: "problem", role: "alert" });
const field = h("input", { required: true, autocomplete: "off", autocapitalize: "off", spellcheck: false });

/** Uses up a link's token, and reports whether that gave a login. @param {string} token */
async function redeem(token) {
  const response = await fetch("/login", { method: "POST", body: JSON.stringify({ link: token }) });
  if (response.status === 401) return false;
  const { key } = await response.json();
  if (!response.ok) throw new Error(response.statusText);
  keepKey(key);
  return true;
}

/** A browser that comes from another site sends no cookie, so an owner can arrive here with a login. */
async function isLoggedIn() {
  const response = await fetch(withKey("/page/login"));
  return response.ok;
}

/** @param {string} text a link, or the fragment of the address that the owner wanted */
async function logIn(text) {
  const token = text.match(tokenPattern)?.[0];
  const section = token ? "" : location.hash;
  try {
    const redeemed = token !== undefined && (await redeem(token));
    if (redeemed || (await isLoggedIn())) {
      location.replace(`/${section}`);
      return;
    }
    fill(complaint, (token !== undefined || field.value !== "") && words.badLink);
  } catch {
    fill(complaint, words.noAnswer);
  }
}

function followAddress() {
  const fragment = location.hash;
  if (tokenPattern.test(fragment)) history.replaceState(null, "", "/login");
  return logIn(fragment);
}

// A page that is installed on a phone has no address bar to open a link in.
const form = h("form", {}, h("label", {}, words.paste, field), h("button", { className: "primary" }, words.logIn));
form.onsubmit = (event) => {
  event.preventDefault();
  logIn(field.value);
};

document.title = words.title;
addEventListener("hashchange", followAddress);
await followAddress();
document.body.append(
  h("main", { className: "card" },
    h("img", { src: "/icon.svg", alt: "", width: 48, height: 48 }),
    h("h1", {}, words.title),
    h("p", {}, words.howTo),
    h("code", {}, "chela web"),
    complaint,
    form));
