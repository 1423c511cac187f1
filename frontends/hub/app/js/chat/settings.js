// A session's settings, such as its mode and its model, and the sheet that changes one.

import { command } from "../hub/http.js";
import { escaped } from "../state/routes.js";
import { alert, button, rowText } from "../view/controls.js";
import { h } from "../view/dom.js";
import { closeSheet, openSheet } from "../view/sheet.js";
import { Task } from "../view/task.js";

/** @import { Session, Setting } from "../state/types.js" */

/** @param {Session} session */
export function settingsBar({ id, settings = [] }) {
  /** @param {Setting} setting */
  function chip(setting) {
    const { name, value, options } = setting;
    const label = `${name}: ${options.find((option) => option.value === value)?.name ?? value}`;
    return options.length > 1
      ? button(label, { class: "small", onclick: () => choose(id, setting) })
      : h("span.note", {}, label);
  }
  return settings.length > 0 && h("div.settings", { role: "group", "aria-label": "Settings" }, settings.map(chip));
}

/** @type {(session: string, setting: Setting) => void} */
function choose(session, { id, name, value: current, options }) {
  const task = new Task();
  /** @param {string} value */
  const set = (value) =>
    task.run(() => command("POST", escaped`/sessions/${session}/configure`, { setting: id, value }).then(closeSheet));
  const rows = () =>
    options.map(({ value, name: label, description }) => {
      const props = { type: "radio", name: id, "aria-label": label, checked: value === current, disabled: task.busy };
      return h("label.option", {}, h("input", { ...props, onclick: () => set(value) }), rowText(label, description));
    });
  openSheet(name, () => [alert(task.error), h("div.options", {}, rows())]);
}
