// The choices in Settings that belong to this phone alone.

import { load, save } from "./storage.js";

/** @typedef {{ verbosity: string, theme: string, pushOffered: boolean, agent: string }} Preferences */

/** @type {Preferences} */
export const preferences = {
  verbosity: "normal",
  theme: "system",
  pushOffered: false,
  agent: "",
  ...load("preferences", {}),
};

export const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

/** @param {Partial<Preferences>} change */
export function prefer(change) {
  save("preferences", Object.assign(preferences, change));
  applyTheme();
}

/** Colours the page, and the system's bars to match. */
export function applyTheme() {
  const system = systemIsDark.matches ? "dark" : "light";
  document.documentElement.dataset.theme = preferences.theme === "system" ? system : preferences.theme;
  const colour = getComputedStyle(document.body).backgroundColor;
  for (const meta of document.querySelectorAll('meta[name="theme-color"]')) meta.setAttribute("content", colour);
}
