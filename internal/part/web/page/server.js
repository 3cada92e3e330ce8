/** @typedef {import("./dom.js").Styled} Styled */
/** @typedef {{host: string, access: string}} Site */
/** @typedef {{folder: string, model: string, sites?: Site[], chats: {address: string, name: string, rules: Styled[]}[]}} Group */

/**
 * Asks Chela, and throws what it refuses with.
 * @param {string} path
 * @param {string} [method]
 * @param {object} [content]
 */
export async function ask(path, method = "GET", content) {
  const body = content instanceof FormData ? content : JSON.stringify(content);
  const response = await fetch(`/page/${path}`, { method, body }).catch(() => {
    throw new Error("Chela does not answer. Is chela serve running?");
  });
  if (response.status === 401) location.replace("/login");
  const value = await response.json();
  if (!response.ok) throw new Error(value.error);
  return value;
}

/** @returns {Promise<{name: string, groups: Group[]}>} */
export const askGroups = () => ask("groups");
