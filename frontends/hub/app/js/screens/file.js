// One file in a stash, to read. It follows the file's changes.

import { statusOf } from "../hub/http.js";
import { reaches } from "../hub/live.js";
import { keptEdit, nextFile, readFile } from "../hub/stashes.js";
import { documentViews } from "../notes/document.js";
import { href, nameOf, parentOf } from "../state/routes.js";
import { messageOf } from "../state/wording.js";
import { iconButton, loaded } from "../view/controls.js";
import { h } from "../view/dom.js";
import { innerFrame } from "../view/frame.js";
import { icon } from "../view/icons.js";
import { back, go, replace } from "../view/navigation.js";
import { redraw } from "../view/redraw.js";
import { scroller, scrollTo, steadily, topLine } from "../view/scroll.js";
import { Loading } from "../view/task.js";
import { conflictCards } from "./conflicts.js";

/** The pause between two waits for a change. */
const PAUSE_MS = 700;

/** @type {(place: import("../state/routes.js").Place, at?: string) => import("../view/frame.js").Screen} */
export function fileScreen(place, at) {
  const parent = /** @type {const} */ ({ name: "folder", place: parentOf(place) });
  const [open, contents] = [new AbortController(), documentViews(place)];

  let settled = false;
  const file = new Loading(() =>
    readFile(place).catch((error) => {
      // Settling a conflict can delete or rename the file.
      if (!open.signal.aborted && settled && statusOf(error) === 404) back(parent);
      throw error;
    }),
  );
  const editor = /** @type {const} */ ({ name: "edit", place });
  const draft = keptEdit(editor);

  async function follow() {
    while (await new Promise((resolve) => setTimeout(() => resolve(!open.signal.aborted), PAUSE_MS))) {
      const before = file.value;
      if (!before?.stamp || file.error || document.hidden || !reaches(place.machine)) continue;
      const next = await nextFile(place, before, open.signal).catch((error) => {
        if (statusOf(error) === 404 && !settled) file.error = messageOf(error);
      });
      if (open.signal.aborted) return;
      if (next?.path) return replace({ name: "file", place: { ...place, path: next.path }, at: `:${topLine()}` });
      if (next && file.value === before) file.value = next;
      redraw();
    }
  }
  follow();

  function afterSettling() {
    settled = true;
    file.reload();
  }

  function reload() {
    contents.forget();
    file.reload();
  }

  /** @param {Event} event */
  function edit(event) {
    event.preventDefault();
    go({ ...editor, at: `:${topLine()}` });
  }

  function view() {
    const editable = draft || typeof file.value?.content === "string";
    const outdated = draft?.version && file.value && draft.version !== file.value.version;
    return innerFrame(
      {
        title: nameOf(place),
        subtitle: [place.stash, parentOf(place).path].filter(Boolean).join("/"),
        parent,
        machine: place.machine,
        action: iconButton("Refresh", "refresh", { disabled: file.busy, onclick: reload }),
        floating:
          editable && h("a.button.primary.floating", { href: href(editor), onclick: edit }, icon("edit"), "Edit"),
      },
      draft &&
        h(
          "p.card.tip",
          {},
          `You have an unsaved draft of this file${outdated ? ", which has changed since" : ""}. Edit to go on with it.`,
        ),
      !file.error &&
        conflictCards(place, file.value?.conflicts ?? [], Boolean(file.value?.conflicts_truncated), afterSettling),
      loaded(file, contents.view),
    );
  }

  /** @param {() => void} draw */
  function around(draw) {
    if (scroller()?.scrollTop) steadily(".document :is(h1, h2, h3, p, li, pre, table)", draw);
    else draw();
    if (!at || !file.value) return;
    if (at !== ":1") scrollTo(at);
    if (!contents.loading()) at = undefined;
  }

  const ready = () => !file.busy && !contents.loading();
  return {
    view,
    around,
    ready,
    leave: () => open.abort(),
    reconnected: () => (contents.failed() ? reload() : file.reload()),
  };
}
