// The one place where a string becomes elements. It is given only the hub's `html` fields.
//
// The hub has sanitised them. Even so they are parsed in an inert template and copied by a list of
// tags, so that no attribute of theirs reaches the page unread.

import { h } from "./dom.js";

/** @import { Leaf, View } from "./dom.js" */

/**
 * Draws a link or an embedded file within a stash, given its number among the note's links.
 * @typedef {(link: { number: number | undefined, heading: string, embedded: boolean }, label: Leaf[]) => View} Within
 */

const TAGS = new Set(
  `b blockquote br caption center cite code dd del details div dl dt em figcaption figure h1 h2 h3 h4 h5 h6 hr i ins kbd li
  mark ol p pre q s samp small strike strong sub summary sup table tbody td tfoot th thead tr u ul var`.split(/\s+/),
);

/** @type {(html: string, within?: Within) => View} */
export function markup(html, within) {
  const template = document.createElement("template");
  template.innerHTML = html;

  /** @type {(node: Node) => Leaf} */
  function copy(node) {
    if (node instanceof Text) return node.data;
    if (!(node instanceof HTMLElement)) return null;
    const [tag, { kind, line, anchor, link, heading }] = [node.localName, node.dataset];
    const children = [...node.childNodes].map(copy);
    const href = node.getAttribute("href") ?? "";
    if (tag === "a" && /^(https?:\/\/|mailto:)/i.test(href))
      return h("a", { href, target: "_blank", rel: "noopener noreferrer" }, children);
    if (within && heading !== undefined) {
      const number = link === undefined ? undefined : Number(link);
      return within({ number, heading: decodeURIComponent(heading), embedded: kind === "embed" }, children);
    }
    return h(
      TAGS.has(tag) ? tag : "span",
      {
        // In a note, a block is known by its text, so it stays the same element when others come before it.
        key: within && (node.parentNode === template.content || tag === "li") ? node.textContent : undefined,
        start: tag === "ol" && node.getAttribute("start"),
        "data-kind": kind,
        "data-line": line,
        "data-anchor": anchor && decodeURIComponent(anchor),
      },
      children,
    );
  }

  return h("div.prose", {}, [...template.content.childNodes].map(copy));
}
