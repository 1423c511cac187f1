// A modal sheet that rises from the bottom of the screen, within reach of a thumb.

import { alert, button } from "./controls.js";
import { h } from "./dom.js";
import { redraw } from "./redraw.js";
import { Task } from "./task.js";

/** @import { Leaf } from "./dom.js" */

/** @type {{ title: string, body: () => Leaf[] } | null} */
let sheet = null;

/** @type {(title: string, body: () => Leaf[]) => void} */
export function openSheet(title, body) {
  sheet = { title, body };
  redraw();
}

export function closeSheet() {
  document.querySelector("dialog")?.close();
  sheet = null;
}

/** Asks before doing what cannot be undone. @type {(title: string, consequence: string, verb: string, act: () => Promise<unknown>) => void} */
export function confirm(title, consequence, verb, act) {
  const task = new Task();
  openSheet(title, () => [
    h("p.muted", {}, consequence),
    alert(task.error),
    button(verb, { class: "danger", onclick: () => task.run(() => act().then(closeSheet)) }, task.busy),
  ]);
}

export function sheetView() {
  if (!sheet) return null;
  const props = {
    key: sheet.title,
    "aria-label": sheet.title,
    mount: (/** @type {HTMLDialogElement} */ dialog) => dialog.showModal(),
    oncancel: closeSheet,
    onclick: (/** @type {Event} */ event) => event.target === event.currentTarget && closeSheet(),
  };
  const title = h("h2", { tabindex: -1, autofocus: true }, sheet.title);
  return h("dialog", props, h("div.sheet", {}, title, sheet.body(), button("Cancel", { onclick: closeSheet })));
}
