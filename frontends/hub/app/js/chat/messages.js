// A conversation's messages, at the chosen verbosity.

import { textOf } from "../state/transcript.js";
import { withinProject } from "../state/wording.js";
import { exact, patchView } from "../view/code.js";
import { sentence } from "../view/controls.js";
import { h, memo } from "../view/dom.js";
import { icon, spinner } from "../view/icons.js";
import { markup } from "../view/markup.js";

/** @import { Message, Part, Prose, Tool } from "../state/types.js" */

/** Describes messages, remembering those that have not changed. @param {string} verbosity @param {string} project */
export function messageViews(verbosity, project) {
  const partView = memo((/** @type {Part} */ part) => {
    if (part.type === "tool")
      return (
        verbosity !== "quiet" &&
        toolView({ ...part, summary: withinProject(part.summary, project) }, verbosity === "detailed")
      );
    if (!part.text.trim()) return null;
    if (part.type === "text") return h("div", { key: part.id }, proseView(part));
    return (
      verbosity === "detailed" && h("aside.reasoning", { key: part.id, "aria-label": "Reasoning" }, proseView(part))
    );
  });

  return memo((/** @type {Message} */ message) => {
    const key = message.id;
    if (message.note) return h("p.ending", { key, role: "note" }, icon("alert"), h("span", {}, sentence(message.note)));
    if (message.role === "user")
      return (
        textOf(message) &&
        h("article.mine", { key, "aria-label": "You" }, h("p.bubble", { dir: "auto" }, textOf(message)))
      );
    const parts = message.parts.map(partView);
    return parts.some(Boolean) && h("article.theirs", { key, "aria-label": "Agent" }, parts);
  });
}

/** @param {Prose} part */
const proseView = ({ html, text }) => (typeof html === "string" ? markup(html) : h("p.plain", {}, text));

/** @type {(tool: Tool, open: boolean) => import("../view/dom.js").View} */
function toolView({ id, name, summary, state, input, output, diff }, open) {
  const mark = h(
    "span.tool-state",
    { role: "img", "aria-label": state },
    state === "running" ? spinner() : icon(state === "done" ? "check" : "close"),
  );
  return h(
    "details.tool",
    { key: id, open, "aria-label": `Tool: ${name}`, "data-state": state },
    h("summary", {}, mark, h("b", {}, name), h("code.exact", {}, exact(summary)), icon("forward")),
    diff && patchView(diff),
    !diff && input && [h("h3", {}, "Input"), h("pre.exact", { tabindex: 0 }, exact(input))],
    output && [h("h3", {}, state === "failed" ? "Error" : "Output"), h("pre", { tabindex: 0 }, output)],
  );
}
