// Every machine's stashes, below any edits that are still unsaved.

import { live } from "../hub/live.js";
import { editorsWithDrafts, keptEdit, listStashes } from "../hub/stashes.js";
import { href } from "../state/routes.js";
import { group, loaded, row, waiting } from "../view/controls.js";
import { h } from "../view/dom.js";
import { tabFrame } from "../view/frame.js";
import { Loading } from "../view/task.js";
import { noMachines } from "./pair.js";

/** @returns {import("../view/frame.js").Screen} */
export function stashesScreen() {
  /** @type {Map<string, Loading<{ stashes: string[] }>>} */
  const lists = new Map();

  /** @param {import("../state/types.js").Machine} machine */
  function machineView({ id, name, online }) {
    const list = lists.get(id) ?? new Loading(() => listStashes(id));
    lists.set(id, list);
    if (!online && list.error) return group(name, null, "Its stashes can be read when it is back online.");
    /** @param {string} stash */
    const stashRow = (stash) =>
      row("stash", stash, null, { href: href({ name: "folder", place: { machine: id, stash, path: "" } }) });
    return group(
      name,
      loaded(list, ({ stashes }) => stashes.map(stashRow)),
      list.value?.stashes.length === 0 && "This machine has no stashes.",
    );
  }

  function view() {
    const { machines, stale } = live.world;
    const drafts = editorsWithDrafts().map((editor) => {
      if (!("place" in editor)) return null;
      const title = editor.name === "create" ? keptEdit(editor)?.name || "Unnamed file" : editor.place.path;
      return row("edit", title, editor.place.stash, { href: href(editor) });
    });
    const none = machines.length === 0 && (stale ? waiting() : noMachines());
    return tabFrame("Stashes", [
      drafts.length > 0 && group("Unsaved drafts", drafts),
      none || h("div.groups", {}, machines.map(machineView)),
    ]);
  }

  return { view, ready: () => [...lists.values()].every(({ busy }) => !busy), reconnected: () => lists.clear() };
}
