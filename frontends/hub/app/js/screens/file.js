// One file in a stash, to read.

import { statusOf } from "../hub/http.js";
import { keptEdit, readFile } from "../hub/stashes.js";
import { href, nameOf, parentOf } from "../state/routes.js";
import { size } from "../state/wording.js";
import { emptyState, iconButton, loaded } from "../view/controls.js";
import { h, memo } from "../view/dom.js";
import { innerFrame } from "../view/frame.js";
import { icon } from "../view/icons.js";
import { markup } from "../view/markup.js";
import { back } from "../view/navigation.js";
import { Loading } from "../view/task.js";
import { conflictCards } from "./conflicts.js";

const contents = memo((/** @type {import("../state/types.js").StashFile} */ file) => {
  if (typeof file.content !== "string")
    return emptyState("file", "Cannot be shown", `It is not text, or is too large (${size(file.size)}).`);
  if (!file.content) return emptyState("file", "Empty file", "There is nothing in it yet.");
  return h(
    "article.card.document",
    { "aria-label": "File contents" },
    file.html ? markup(file.html) : h("pre", {}, file.content),
  );
});

/** @type {(place: import("../state/routes.js").Place) => import("../view/frame.js").Screen} */
export function fileScreen(place) {
  const parent = /** @type {const} */ ({ name: "folder", place: parentOf(place) });
  let [open, settled] = [true, false];
  const file = new Loading(() =>
    readFile(place).catch((error) => {
      // Settling a conflict can delete or rename the file.
      if (open && settled && statusOf(error) === 404) back(parent);
      throw error;
    }),
  );
  const editor = /** @type {const} */ ({ name: "edit", place });
  const drafted = Boolean(keptEdit(editor));

  function afterSettling() {
    settled = true;
    file.reload();
  }

  function view() {
    const editable = drafted || typeof file.value?.content === "string";
    return innerFrame(
      {
        title: nameOf(place),
        subtitle: [place.stash, parentOf(place).path].filter(Boolean).join("/"),
        parent,
        machine: place.machine,
        action: iconButton("Refresh", "refresh", { disabled: file.busy, onclick: file.reload }),
        floating: editable && h("a.button.primary.floating", { href: href(editor) }, icon("edit"), "Edit"),
      },
      drafted && h("p.card.tip", {}, "You have an unsaved draft of this file. Edit to go on with it."),
      !file.error &&
        conflictCards(place, file.value?.conflicts ?? [], Boolean(file.value?.conflicts_truncated), afterSettling),
      loaded(file, contents),
    );
  }

  return { view, leave: () => (open = false), reconnected: () => file.reload() };
}
