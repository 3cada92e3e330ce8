// Requests to Chela.

import { withKey } from "./key.js";
import { words } from "./words/frame.js";

/** @typedef {{kind: string, value: string, shown: string, access?: string}} Right */
/** @typedef {{address: string, name: string, folder: string, private: boolean, trigger?: string, no_trigger?: boolean, senders?: string[], ignored_at?: string}} Chat */
/** @typedef {{folder: string, model: string, own_model: string, thinking: string, network: string, chats: Chat[], rights: Right[]}} Group */

/** Chela has answered, and refused. Any other error means that no answer came. */
export class Refusal extends Error {
  /** @param {number} status @param {string} text */
  constructor(status, text) {
    super(text);
    this.status = status;
  }
}

/**
 * Asks Chela, and throws what it refuses with.
 * @param {string} path under /page/
 * @param {string} [method]
 * @param {object} [content]
 * @param {Record<string, string>} [headers]
 */
export async function ask(path, method = "GET", content, headers) {
  const body = content instanceof FormData ? content : JSON.stringify(content);
  let response, value;
  try {
    response = await fetch(withKey(`/page/${path}`), { method, body, headers });
    value = await response.json(); // a proxy answers with a page of its own while Chela is down
  } catch {
    throw new Error(words.noAnswer);
  }
  if (response.status === 401) location.replace(`/login${location.hash}`);
  if (!response.ok) throw new Refusal(response.status, value.error);
  return value;
}

/** @returns {Promise<{name: string, groups: Group[], unattached: (Chat & {suggestion: string})[]}>} */
export const askGroups = () => ask("groups");
