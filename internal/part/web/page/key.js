// A login has two halves: a cookie and a key. A browser sends the cookie to
// every port of the host, but only this page's port can read the key.

import { keep, kept } from "./storage.js";

/** @param {string | undefined} key */
export function keepKey(key) {
  keep("key", key);
}

/**
 * Adds the key to an address under /page/. Pictures, downloads and streams need it too.
 * @param {string} address
 */
export function withKey(address) {
  const url = new URL(address, location.origin);
  url.searchParams.set("key", kept("key", ""));
  return url.pathname + url.search;
}

export const hasKey = () => kept("key", "") !== "";
