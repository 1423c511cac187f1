// Commands and diffs, shown so that what is read is what would run.

import { reveal } from "../state/hidden.js";
import { parsePatch } from "../state/patch.js";
import { h } from "./dom.js";

/** @import { Line } from "../state/patch.js" */

/** Lines go in blocks of this many, which the browser lays out only as they near the screen. */
const BLOCK = 200;

const SIGNS = { added: "+", removed: "−", context: "", hunk: "", file: "", note: "" };

/** Text in which each hidden character is replaced by its name. @param {string} text */
export const exact = (text) =>
  reveal(text).map((run) => (run.hidden ? h("mark.hidden-character", {}, run.text) : run.text));

/** A single file's name is left to the caller to show. @param {string} patch */
export function patchView(patch) {
  const lines = parsePatch(patch);
  const several = lines.filter(({ kind }) => kind === "file").length > 1;
  const views = lines.filter(({ kind }) => several || kind !== "file").map(lineView);
  const blocks = Array.from({ length: Math.ceil(views.length / BLOCK) }, (_, at) =>
    h("div", {}, views.slice(at * BLOCK, (at + 1) * BLOCK)),
  );
  return h("div.patch", {}, blocks);
}

/** @param {Line} line */
function lineView({ kind, text, number }) {
  const tag = kind === "added" ? "ins" : kind === "removed" ? "del" : "span";
  const props = { class: `${kind}-line`, "data-number": number, "data-sign": SIGNS[kind] };
  // The indentation is apart, so that a long line wraps beneath its own start.
  const indent = /^[ \t]*/.exec(text)?.[0] ?? "";
  const rest = h(
    "span.exact",
    { class: text.endsWith("\r") && "crlf" },
    exact(text.slice(indent.length).replace(/\r$/, "")),
  );
  return h("div.line", props, h(tag, {}, indent && h("span.indent", {}, indent), rest));
}
