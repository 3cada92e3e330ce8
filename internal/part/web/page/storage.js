// What the browser keeps through a reload. Logging out removes all of it.

const prefix = "chela.";

/**
 * Keeps a value under a name. The value undefined removes it.
 * @param {string} name
 * @param {unknown} value
 */
export function keep(name, value) {
  try {
    if (value === undefined) localStorage.removeItem(prefix + name);
    else localStorage.setItem(prefix + name, JSON.stringify(value));
  } catch {
    // The storage is full. The page still works until it is reloaded.
  }
}

/**
 * Returns what is kept under a name.
 * @template Value
 * @param {string} name
 * @param {Value} otherwise
 * @returns {Value}
 */
export function kept(name, otherwise) {
  try {
    return JSON.parse(localStorage.getItem(prefix + name) ?? "");
  } catch {
    return otherwise;
  }
}

export function forgetAll() {
  const names = Object.keys(localStorage).filter((name) => name.startsWith(prefix));
  for (const name of names) localStorage.removeItem(name);
}
