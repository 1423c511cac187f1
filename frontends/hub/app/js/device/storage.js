// Small values that outlast the page: the token, preferences and everything typed but not yet sent.

import { toast } from "../view/toast.js";

/** Values that the browser refused to store. They last as long as the page. @type {Map<string, string>} */
const unstored = new Map();

/** @type {<T>(key: string, fallback: T) => T} */
export function load(key, fallback) {
  try {
    return JSON.parse(unstored.get(key) ?? localStorage.getItem(key) ?? "null") ?? fallback;
  } catch {
    return fallback;
  }
}

/** `null` or an empty string removes the key. @type {(key: string, value: unknown) => void} */
export function save(key, value) {
  const text = JSON.stringify(value);
  try {
    if (value === null || value === "") localStorage.removeItem(key);
    else localStorage.setItem(key, text);
    unstored.delete(key);
  } catch {
    if (!unstored.has(key)) toast("This phone's storage is full. What you type will be lost if the app closes.");
    unstored.set(key, text);
  }
}

/** @param {string} prefix */
export const keysUnder = (prefix) =>
  [...new Set([...Object.keys(localStorage), ...unstored.keys()])].filter((key) => key.startsWith(prefix)).sort();

/** Text in a field, kept as it is typed. @param {string} name */
export function draft(name) {
  const key = `draft/${name}`;
  return { get: () => load(key, ""), set: (/** @type {string} */ text) => save(key, text) };
}

export function discardDrafts() {
  for (const key of keysUnder("draft/")) save(key, null);
}
