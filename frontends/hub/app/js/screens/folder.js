// A folder in a stash, and the search of that stash.

import { listFolder, search } from "../hub/stashes.js";
import { excerpt } from "../state/places.js";
import { childOf, href, nameOf, parentOf } from "../state/routes.js";
import { bound, emptyState, group, loaded, row, VERBATIM } from "../view/controls.js";
import { h } from "../view/dom.js";
import { innerFrame } from "../view/frame.js";
import { icon } from "../view/icons.js";
import { readdress } from "../view/navigation.js";
import { redraw } from "../view/redraw.js";
import { Loading } from "../view/task.js";

/** @import { Place, Route } from "../state/routes.js" */

const TYPING_PAUSE_MS = 250;

/** @type {(place: Place, query: string) => import("../view/frame.js").Screen} */
export function folderScreen(place, query) {
  const listing = new Loading(() => listFolder(place));
  const find = () => (query.trim() ? new Loading(() => search(place, query.trim())) : undefined);
  let found = find();
  let timer = 0;

  /** @param {string} text */
  function typed(text) {
    query = text;
    clearTimeout(timer);
    timer = setTimeout(() => {
      readdress({ name: "folder", place, query });
      found = find();
      redraw();
    }, TYPING_PAUSE_MS);
  }

  /** @type {(entry: string, conflicted: boolean) => import("../view/dom.js").View} */
  function entryRow(entry, conflicted) {
    const name = entry.endsWith("/") ? "folder" : "file";
    const bare = entry.replace(/\/$/, "");
    const mark = conflicted && h("span.tag.warning", {}, name === "file" ? "Conflict" : "Holds a conflict");
    return row(name, bare, mark, { key: entry, href: href({ name, place: childOf(place, bare) }) });
  }

  /** @param {import("../state/types.js").Folder} folder */
  function entriesView({ entries, truncated, conflicted = [] }) {
    if (entries.length === 0)
      return emptyState("folder", "Nothing here yet", "Files that you or an agent write will appear here.");
    const foldersFirst = [...entries].sort((a, b) => Number(b.endsWith("/")) - Number(a.endsWith("/")));
    return group(
      "",
      foldersFirst.map((entry) => entryRow(entry, conflicted.includes(entry))),
      truncated && "This folder has more than can be listed. Search finds the rest.",
    );
  }

  /** @param {{ matches: import("../state/types.js").Match[], truncated: boolean }} results */
  function matchesView({ matches, truncated }) {
    if (matches.length === 0) return emptyState("search", "No matches", "No file in this stash has those words.");
    const rows = matches.map(({ path, line, heading, text }) => {
      const passage = excerpt(text, query).map((run, index) => (index % 2 ? h("mark", {}, run) : run));
      const link = href({ name: "file", place: { ...place, path }, at: `:${line}` });
      return row("file", heading ? `${path} › ${heading}` : path, text && passage, { href: link });
    });
    return group("", rows, truncated && "Only the best matches are shown.");
  }

  function view() {
    /** @type {Route} */
    const parent = place.path ? { name: "folder", place: parentOf(place) } : { name: "stashes" };
    const floating =
      !found && h("a.button.primary.floating", { href: href({ name: "create", place }) }, icon("plus"), "New file");
    const label = "Search this stash";
    const conflicts = href({ name: "conflicts", place: { ...place, path: "" } });
    return innerFrame(
      { title: nameOf(place), subtitle: place.path && place.stash, parent, machine: place.machine, floating },
      h(
        "div.search",
        {},
        icon("search"),
        h("input", { type: "search", "aria-label": label, placeholder: label, ...VERBATIM, ...bound(query, typed) }),
      ),
      !found &&
        Boolean(listing.value?.conflicted?.length) &&
        group("", row("alert", "Conflicts", "Review all in this stash", { class: "warning", href: conflicts })),
      found ? loaded(found, matchesView) : loaded(listing, entriesView),
    );
  }

  return {
    view,
    ready: () => !(found ?? listing).busy,
    leave: () => clearTimeout(timer),
    reconnected: () => listing.reload(),
  };
}
