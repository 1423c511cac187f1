// What surrounds every screen: its bar, the connection banner and the tabs.

import { applyUpdate, updateReady } from "../device/worker.js";
import { live } from "../hub/live.js";
import { trouble } from "../state/attention.js";
import { href } from "../state/routes.js";
import { button, iconButton, sentence } from "./controls.js";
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
 * @property {() => string | void} [leave] May give the place in a file at which the next screen is to open.
 * @property {() => boolean} [ready] Whether it has all that it will show, and so can be scrolled to where it was left.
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
 * A screen reached from another. Its banner speaks only of `machine`, and of its `agent`.
 * @param {{ title: string, subtitle?: Child, parent: Route, machine?: string, agent?: string, action?: Leaf, floating?: Leaf, footer?: Leaf, toolbar?: Leaf }} frame
 * @param {Child[]} body
 * @returns {Leaf[]}
 */
export const innerFrame = (
  { title, subtitle, parent, machine = "", agent, action, floating, footer, toolbar },
  ...body
) => [
  h(
    "header.bar",
    {},
    iconButton("Back", "back", { onclick: () => back(parent) }),
    h(
      "div.titles",
      {},
      h("h1", { tabindex: -1, "aria-label": title }, cutInTheMiddle(title)),
      subtitle && h("p", {}, subtitle),
    ),
    action,
  ),
  toolbar,
  banner(machine, agent),
  h("div.stage", {}, h("main", {}, ...body), floating),
  footer,
];

/** Long names often differ only at the end. @param {string} title */
function cutInTheMiddle(title) {
  const characters = [...title];
  const tail = characters.splice(characters.length > 28 ? -14 : characters.length);
  return [h("span", {}, characters.join("")), h("span", {}, tail.join(""))];
}

/** @type {(only?: string, agent?: string) => View} */
function banner(only, agent) {
  const found = trouble(
    live.connection,
    live.world.machines.filter(({ id }) => only === undefined || id === only),
    agent,
  );
  return h(
    "div",
    { role: "status", "aria-label": "Connection" },
    found && h("div.banner", { class: found.tone }, icon("alert"), h("p", {}, sentence(found.text))),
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
