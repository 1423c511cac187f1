// The stashes on a machine, and the edits to them that this phone has not saved.

import { keysUnder, load, save } from "../device/storage.js";
import { escaped, href, parseRoute } from "../state/routes.js";
import { call, command } from "./http.js";

/** @import { Place, Route } from "../state/routes.js" */
/** @import { Attempt, Progress } from "../state/saving.js" */
/** @import { Conflict, Folder, Keep, Match, StashFile, Written } from "../state/types.js" */

/**
 * @typedef {object} Edit
 * @property {string} name A new file's name.
 * @property {string} content
 * @property {boolean} crlf
 * @property {[string, Progress][]} saves How things stand at each path that it is saved to.
 * @property {string} tag Sets the name of its copy apart.
 */

const EDITS = "draft/edit/";

/** @param {Place} place */
const root = ({ machine, stash }) => escaped`/stashes/${machine}/${stash}`;

/** @type {(machine: string) => Promise<{ stashes: string[] }>} */
export const listStashes = (machine) => call("GET", escaped`/stashes/${machine}`);

/** @type {(place: Place) => Promise<Folder>} */
export const listFolder = (place) => call("GET", root(place) + escaped`/list?path=${place.path}`);

/** @type {(place: Place, query: string) => Promise<{ matches: Match[], truncated: boolean }>} */
export const search = (place, query) => call("GET", root(place) + escaped`/search?q=${query}`);

/** @type {(place: Place) => Promise<StashFile>} */
export const readFile = (place) => call("GET", root(place) + escaped`/file?path=${place.path}`);

/** @type {(place: Place, attempt: Attempt) => Promise<Written>} */
export const writeFile = (place, { content, base, key }) =>
  command("PUT", root(place) + escaped`/file?path=${place.path}`, { content, base }, key);

/** Those of the whole stash. @type {(place: Place) => Promise<{ conflicts: Conflict[], truncated: boolean }>} */
export const listConflicts = (place) => call("GET", `${root(place)}/conflicts`);

/** @type {(place: Place, conflict: Conflict, keep: Keep) => Promise<unknown>} */
export const resolve = (place, { path, id }, keep) =>
  command("POST", root(place) + escaped`/resolve?path=${path}`, { id, keep });

/** An edit is kept under the address of its editor. @type {(editor: Route) => Edit | null} */
export const keptEdit = (editor) => load(EDITS + href(editor), null);

/** @type {(editor: Route, edit: Edit | null) => void} */
export const keepEdit = (editor, edit) => save(EDITS + href(editor), edit);

export const editorsWithDrafts = () => keysUnder(EDITS).map((key) => parseRoute(key.slice(EDITS.length)));
