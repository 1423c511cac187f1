// What surrounds every screen: its bar, the connection banner and the tabs.

import { applyUpdate, updateReady } from "../device/worker.js";
import { live } from "../hub/live.js";
import { trouble } from "../state/attention.js";
import { href } from "../state/routes.js";
import { button, iconButton } from "./controls.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { back, replace } from "./navigation.js";

/** @import { Route } from "../state/routes.js" */
/** @import { Child, Leaf, View } from "./dom.js" */

/**
 * @typedef {object} Screen
 * @property {() => Leaf[]} view
 * @property {(draw: () => void) => void} [around] Runs each drawing, to measure before and after it.
 * @property {() => void} [reconnected] Called when the hub or a machine is back.
 * @property {() => void} [leave]
 */

const TABS = /** @type {const} */ ([
  ["sessions", "Sessions", "chat"],
  ["stashes", "Stashes", "stash"],
  ["settings", "Settings", "settings"],
]);

/** One of the three top screens. @type {(title: string, body: Child[], floating?: Leaf) => Leaf[]} */
export const tabFrame = (title, body, floating) => [
  h("header.bar.large", {}, h("h1", { tabindex: -1 }, title)),
  banner(),
  updateReady() &&
    h(
      "div.banner.update",
      {},
      h("p", {}, "A new version is ready."),
      button("Update", { class: "small", onclick: applyUpdate }),
    ),
  h("div.stage", {}, h("main", {}, ...body), floating),
  h(
    "nav.tabs",
    { "aria-label": "Main" },
    TABS.map((tab) => tabLink(tab, title)),
  ),
];

/**
 * A screen reached from another. Its banner speaks only of `machine`.
 * @param {{ title: string, subtitle?: Child, parent: Route, machine?: string, action?: Leaf, floating?: Leaf, footer?: Leaf }} frame
 * @param {Child[]} body
 * @returns {Leaf[]}
 */
export const innerFrame = ({ title, subtitle, parent, machine = "", action, floating, footer }, ...body) => [
  h(
    "header.bar",
    {},
    iconButton("Back", "back", { onclick: () => back(parent) }),
    h("div.titles", {}, h("h1", { tabindex: -1 }, title), subtitle && h("p", {}, subtitle)),
    action,
  ),
  banner(machine),
  h("div.stage", {}, h("main", {}, ...body), floating),
  footer,
];

/** @param {string} [only] */
function banner(only) {
  const found = trouble(
    live.connection,
    live.world.machines.filter(({ id }) => only === undefined || id === only),
  );
  return h(
    "div",
    { role: "status", "aria-label": "Connection" },
    found && h("div.banner", { class: found.tone }, icon("alert"), h("p", {}, found.text)),
  );
}

/** @type {(tab: (typeof TABS)[number], current: string) => View} */
function tabLink([name, label, glyph], current) {
  const waiting = name === "sessions" && live.world.requests.length;
  /** @param {Event} event */
  const onclick = (event) => {
    event.preventDefault();
    replace({ name });
  };
  const badge = waiting ? h("span.badge", { "aria-hidden": "true" }, String(waiting)) : null;
  return h(
    "a",
    { href: href({ name }), "aria-current": label === current && "page", onclick },
    icon(glyph),
    label,
    badge,
  );
}
