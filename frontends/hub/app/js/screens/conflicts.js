// A stash's conflicts, each with its sides and the buttons that settle it.

import { listConflicts, resolve } from "../hub/stashes.js";
import { absence, consequence, standing } from "../state/conflicts.js";
import { href } from "../state/routes.js";
import { button, emptyState, iconButton, loaded, row } from "../view/controls.js";
import { h } from "../view/dom.js";
import { innerFrame } from "../view/frame.js";
import { confirm } from "../view/sheet.js";
import { Loading } from "../view/task.js";
import { toast } from "../view/toast.js";

/** @import { Place } from "../state/routes.js" */
/** @import { Conflict, Keep, Side } from "../state/types.js" */
/** @import { Leaf, View } from "../view/dom.js" */

/** @type {(place: Place) => import("../view/frame.js").Screen} */
export function conflictsScreen(place) {
  const list = new Loading(() => listConflicts(place));

  const view = () =>
    innerFrame(
      {
        title: "Conflicts",
        subtitle: place.stash,
        parent: { name: "folder", place },
        machine: place.machine,
        action: iconButton("Refresh", "refresh", { disabled: list.busy, onclick: list.reload }),
      },
      loaded(list, ({ conflicts, truncated }) =>
        conflicts.length > 0 || truncated
          ? conflictCards(place, conflicts, truncated, list.reload)
          : emptyState("check", "No conflicts", "Nothing in this stash needs a decision."),
      ),
    );

  return { view, reconnected: () => list.reload() };
}

/**
 * `place` is what the screen shows: a conflict of any other file links to that.
 * @type {(place: Place, conflicts: Conflict[], truncated: boolean, reload: () => unknown) => Leaf[]}
 */
export const conflictCards = (place, conflicts, truncated, reload) => [
  ...conflicts.map((conflict) => card(place, conflict, reload)),
  truncated && h("p.note", { key: "more" }, "More conflicts will be shown as these are settled."),
];

/** @type {(place: Place, conflict: Conflict, reload: () => unknown) => View} */
function card(place, conflict, reload) {
  const { id, path, line, cause, sides } = conflict;
  const title = line ? `${path}:${line}` : path;

  /** @type {(question: string, keep: Keep) => void} */
  const settle = (question, keep) =>
    confirm(question, `${consequence(conflict, keep)} This settles it for everyone.`, "Settle", async () => {
      // A refusal most often means that someone else has settled it, so that reloads too.
      await resolve(place, conflict, keep).finally(() => void reload());
      toast("Settled");
    });

  /** @type {(side: Side, index: number) => View} */
  function sideView(side, index) {
    const author = side.author || "Unknown author";
    const onclick = () => settle(`Keep the side by ${author}?`, index + 1);
    return h(
      "div.side",
      { role: "group", "aria-label": `Side ${index + 1}` },
      h(
        "div.side-head",
        {},
        h("bdi.row-title", {}, author),
        h("span.tag", { class: !side.current && "warning" }, standing(conflict, side)),
        button("Keep", { class: "small", "aria-label": `Keep side ${index + 1}, by ${author}`, onclick }),
      ),
      side.text ? h("pre.plain", { tabindex: 0 }, side.text) : h("p.note", {}, absence(conflict, side)),
      side.truncated && h("p.note", {}, "Only the start is shown."),
    );
  }

  const asItIs = conflict.kind === "copy" ? "Keep the files as they are" : "Keep the file as it is";
  return h(
    "section.card.conflict",
    { key: id, "aria-label": `Conflict in ${title}` },
    path === place.path
      ? h("h2", {}, line ? `Conflict at line ${line}` : "Conflict")
      : row("file", title, null, { href: href({ name: "file", place: { ...place, path } }) }),
    h("p.note", {}, `${cause}.`),
    sides.map(sideView),
    h("div.side", {}, button(asItIs, { onclick: () => settle(`${asItIs}?`, "current") })),
  );
}
