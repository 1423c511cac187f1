// Describes elements, and changes the page as little as it can to match a description.
//
// A node that is still described is never replaced, which is what keeps focus, selection, scroll
// positions and open <details> while text streams in. A string is always text.

import { redraw } from "./redraw.js";

/**
 * Attributes, and: `key`, which identifies an element among its siblings; `value` and `checked`, which are
 * held to what is given; `on…`, a listener, after which the app is drawn; and `mount`, called once it is in the page.
 * @typedef {Record<string, string | number | boolean | null | undefined | ((subject: any) => unknown)>} Props
 */
/** @typedef {{ tag: string, props: Props, children: Child[] }} View */
/** @typedef {View | string | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[]} Child */
/** @typedef {{ node: Element | Text, view: View | string }} Drawn */

const SVG = "http://www.w3.org/2000/svg";

/** @type {WeakMap<Element, Map<string, Drawn>>} */
const drawnChildren = new WeakMap();
/** @type {WeakMap<EventTarget, Props>} */
const drawnProps = new WeakMap();

/** `selector` is a tag with any classes, as in `p.note`. @type {(selector: string, props?: Props, ...children: Child[]) => View} */
export function h(selector, props = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  return { tag, props: { ...props, class: [...classes, props.class].filter(Boolean).join(" ") || null }, children };
}

/** @type {(root: Element, ...children: Child[]) => void} */
export function render(root, ...children) {
  /** @type {(() => void)[]} */
  const mounts = [];
  patchChildren(root, children, mounts);
  for (const mount of mounts) mount();
}

/** @type {(parent: Element, children: Child[], mounts: (() => void)[]) => void} */
function patchChildren(parent, children, mounts) {
  const before = drawnChildren.get(parent) ?? new Map();
  const wanted = identified(children);
  for (const [id, { node }] of before) if (!wanted.has(id)) node.remove();

  /** @type {Map<string, Drawn>} */
  const after = new Map();
  let next = parent.firstChild;
  for (const [id, view] of wanted) {
    const old = before.get(id);
    const node = old?.node ?? create(view, mounts);
    if (old?.view !== view) {
      if (typeof view === "string") patchText(node, view);
      else patchElement(node, view, mounts);
    }
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
    after.set(id, { node, view });
  }
  drawnChildren.set(parent, after);
}

/** Without a key, a child is known by its place, where an absent sibling still counts. @param {Child[]} children */
function identified(children) {
  /** @type {Map<string, View | string>} */
  const views = new Map();
  children.forEach((child, slot) => {
    [child].flat().forEach((view, index) => {
      if (!view) return;
      const place = `${slot}.${index}`;
      const id =
        typeof view === "string"
          ? place
          : `${view.tag} ${view.props.key === undefined ? place : `${slot}:${view.props.key}`}`;
      views.set(views.has(id) ? `${id} ${place}` : id, view);
    });
  });
  return views;
}

/** @type {(view: View | string, mounts: (() => void)[]) => Element | Text} */
function create(view, mounts) {
  if (typeof view === "string") return new Text();
  const {
    tag,
    props: { mount },
  } = view;
  const element = tag === "svg" || tag === "path" ? document.createElementNS(SVG, tag) : document.createElement(tag);
  if (typeof mount === "function") mounts.push(() => mount(element));
  return element;
}

/** Appending leaves a selection in the text alone. @type {(node: Text, text: string) => void} */
function patchText(node, text) {
  if (text.startsWith(node.data)) node.appendData(text.slice(node.length));
  else node.data = text;
}

/** @type {(element: Element, view: View, mounts: (() => void)[]) => void} */
function patchElement(element, { props, children }, mounts) {
  const old = drawnProps.get(element) ?? {};
  drawnProps.set(element, props);
  for (const name of Object.keys({ ...old, ...props })) {
    const value = props[name];
    if (name === "key" || name === "mount") continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), dispatch);
    else if (name === "value" || name === "checked") {
      if (Reflect.get(element, name) !== value) Reflect.set(element, name, value);
    } else if (value === old[name]) continue;
    else if (value === false || value === null || value === undefined) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  patchChildren(element, children, mounts);
}

/** @param {Event} event */
function dispatch(event) {
  if (event.type === "submit") event.preventDefault();
  const listener = event.currentTarget && drawnProps.get(event.currentTarget)?.[`on${event.type}`];
  if (typeof listener === "function") listener(event);
  redraw();
}

/** Describes a value once, so that drawing skips it until it is replaced. @type {<T extends object, V>(describe: (value: T) => V) => (value: T) => V} */
export function memo(describe) {
  const views = new WeakMap();
  return (value) => {
    if (!views.has(value)) views.set(value, describe(value));
    return views.get(value);
  };
}
