// The buttons, fields, rows and notices that screens are made of.

import { h } from "./dom.js";
import { icon, spinner } from "./icons.js";

/** @import { Child, Leaf, Props, View } from "./dom.js" */
/** @import { Icon } from "./icons.js" */
/** @import { Loading } from "./task.js" */

/** For a field whose text is not prose. */
export const VERBATIM = { autocapitalize: "off", autocomplete: "off", autocorrect: "off", spellcheck: "false" };

/** @type {(label: string, props: Props, busy?: boolean) => View} */
export const button = (label, props, busy = false) =>
  h(
    "button.button",
    { type: "button", ...props, disabled: busy || props.disabled, "aria-busy": busy && "true" },
    busy && spinner(),
    label,
  );

/** A link if it has an `href`. @type {(label: string, name: Icon, props: Props) => View} */
export const iconButton = (label, name, props) =>
  h(
    props.href ? "a.round" : "button.round",
    { type: !props.href && "button", "aria-label": label, ...props },
    icon(name),
  );

/** The props that tie a field to its text. @type {(value: string, set: (text: string) => void) => Props} */
export const bound = (value, set) => ({ value, oninput: (event) => set(event.target.value) });

/** @type {(label: string, props: Props) => View} */
export const field = (label, props) =>
  h("label.field", {}, h("span", {}, label), h("input", { type: "text", ...props }));

/** A text area as tall as its text, which the style sheet measures from a hidden copy. @type {(label: string, props: Props) => View} */
export const growingField = (label, props) =>
  h(
    "div.growing",
    { "data-text": props.value },
    h("textarea", { rows: 1, "aria-label": label, placeholder: label, ...props }),
  );

/** @type {(label: string, checked: boolean, set: (on: boolean) => void, disabled?: boolean) => View} */
export const toggle = (label, checked, set, disabled = false) =>
  h(
    "label.toggle",
    {},
    h("span", {}, label),
    h("input", { type: "checkbox", role: "switch", checked, disabled, onclick: () => set(!checked) }),
  );

/** Each choice's value is its label in lower case. @type {(name: string, labels: string[], value: string, set: (value: string) => void) => View} */
export function segments(name, labels, value, set) {
  /** @param {string} label */
  const radio = (label) =>
    h("input", {
      type: "radio",
      name,
      checked: label.toLowerCase() === value,
      onclick: () => set(label.toLowerCase()),
    });
  return h(
    "div.segments",
    { role: "radiogroup", "aria-label": name },
    labels.map((label) => h("label", {}, radio(label), label)),
  );
}

/** A row that leads somewhere: a link if it has an `href`. @type {(name: Icon, title: Child, detail: Child, props: Props) => View} */
export const row = (name, title, detail, props) =>
  h(
    props.href ? "a.row" : "button.row",
    { type: !props.href && "button", ...props },
    icon(name),
    rowText(title, detail),
    icon("forward"),
  );

/** @type {(title: Child, detail: Child) => View} */
export const rowText = (title, detail) =>
  h("span.row-text", {}, h("span.row-title", {}, title), detail && h("span.row-detail", {}, detail));

/** @type {(title: string, rows: Child, note?: Child) => View} */
export const group = (title, rows, note) =>
  h(
    "section.group",
    { key: title, "aria-label": title || null },
    title && h("h2", {}, title),
    h("div.card", {}, rows),
    note && h("p.note", {}, note),
  );

/** A sentence from the hub or a machine, in which a command stands between backticks. @param {string} text */
export const sentence = (text) => text.split(/`([^`\n]+)`/).map((run, index) => (index % 2 ? h("code", {}, run) : run));

/** @type {(text: string, action?: Leaf) => Leaf} */
export const alert = (text, action) =>
  text && h("div.alert", { role: "alert" }, icon("alert"), h("p", {}, sentence(text)), action);

/** @type {(name: Icon, title: string, text: Child, ...more: Child[]) => View} */
export const emptyState = (name, title, text, ...more) =>
  h("div.empty", {}, h("div.emblem", {}, icon(name)), h("h2", {}, title), h("p", {}, text), ...more);

export const waiting = () => h("div.waiting", { role: "progressbar", "aria-label": "Loading" }, spinner());

/** @type {<T>(loading: Loading<T>, view: (value: T) => Child) => Child} */
export function loaded(loading, view) {
  if (loading.error) return alert(loading.error, button("Try again", { class: "small", onclick: loading.reload }));
  return loading.value === undefined ? waiting() : view(loading.value);
}
