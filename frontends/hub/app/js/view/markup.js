// The one place where a string becomes elements. It is given only the hub's `html` fields.
//
// The hub has sanitised them. Even so they are parsed in an inert template and copied by a list of
// tags, so that no attribute of theirs reaches the page unread.

import { h } from "./dom.js";

/** @import { Leaf } from "./dom.js" */

const TAGS = new Set(
  "p br hr h1 h2 h3 h4 h5 h6 blockquote pre code em strong del sub sup ul ol li table thead tbody tr th td".split(" "),
);

/** @param {string} html */
export function markup(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return h("div.prose", {}, [...template.content.childNodes].map(copy));
}

/** @type {(node: Node) => Leaf} */
function copy(node) {
  if (node instanceof Text) return node.data;
  if (!(node instanceof Element)) return null;
  const tag = node.localName;
  const children = [...node.childNodes].map(copy);
  const href = node.getAttribute("href") ?? "";
  if (tag === "a" && /^(https?:\/\/|mailto:)/i.test(href))
    return h("a", { href, target: "_blank", rel: "noopener noreferrer" }, children);

  if (tag === "ol") return h(tag, { start: node.getAttribute("start") }, children);
  return h(TAGS.has(tag) ? tag : "span", {}, children);
}
