// Changed files, each with its diff and with all that a diff does not show.

import { count, size } from "../state/wording.js";
import { exact, patchView } from "./code.js";
import { h, memo } from "./dom.js";
import { icon } from "./icons.js";

/** @import { FileDiff } from "../state/types.js" */

/** A larger diff starts as a list of files, each drawn when it is opened. */
const OPEN_LINES = 600;

/** The files that were opened or closed by hand. @type {WeakMap<FileDiff, boolean>} */
const opened = new WeakMap();

const contents = memo((/** @type {FileDiff} */ { patch, status, size: bytes }) => {
  if (patch) return patchView(patch);
  if (patch === "") return h("p.note", {}, "No lines changed.");
  const fate = status === "deleted" ? "It is deleted." : "It is included all the same.";
  return h("p.note", {}, `Not text, or too large to show${bytes === undefined ? "" : ` (${size(bytes)})`}. ${fate}`);
});

/** @param {{ additions: number, deletions: number }} lines */
const tally = ({ additions, deletions }) =>
  h("span.tally", {}, additions > 0 && h("ins", {}, `+${additions}`), deletions > 0 && h("del", {}, `−${deletions}`));

/** @param {FileDiff[]} files */
const total = (files) => ({
  additions: files.reduce((sum, file) => sum + file.additions, 0),
  deletions: files.reduce((sum, file) => sum + file.deletions, 0),
});

/** `all` is every file on the screen. @type {(files: FileDiff[], all: FileDiff[]) => import("./dom.js").View[]} */
export function filesView(files, all) {
  const { additions, deletions } = total(all);
  /** @param {FileDiff} file */
  function fileView(file) {
    const { path, from, status, labels = [] } = file;
    const open = opened.get(file) ?? additions + deletions <= OPEN_LINES;
    const kind = from === undefined ? status : "renamed";
    return h(
      "details.card.file",
      { key: path, "aria-label": path, open, ontoggle: (event) => opened.set(file, event.target.open) },
      h(
        "summary",
        {},
        icon("forward"),
        h("span.path.exact", {}, exact(from === undefined ? path : `${from} → ${path}`)),
        kind !== "modified" && h("span.tag", {}, kind),
        labels.map((label) => h("span.tag.warning", {}, label)),
        tally(file),
      ),
      open && contents(file),
    );
  }
  return [h("p.totals", {}, `${count(files.length, "file")} changed`, tally(total(files))), ...files.map(fileView)];
}
