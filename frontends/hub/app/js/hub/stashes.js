// The stashes on a machine, and the edits to them that this phone has not saved.

import { loadCopy, saveCopy } from "../device/snapshot.js";
import { keysUnder, load, save } from "../device/storage.js";
import { inDoubt } from "../state/retry.js";
import { escaped, href, parseRoute } from "../state/routes.js";
import { call, command, statusOf, token } from "./http.js";
import { live, reaches } from "./live.js";

/** @import { Place, Route } from "../state/routes.js" */
/** @import { Attempt, Progress } from "../state/saving.js" */
/** @import { Conflict, Folder, Keep, Match, StashFile, Written } from "../state/types.js" */

/**
 * @typedef {object} Edit
 * @property {string} name A new file's name.
 * @property {string} content
 * @property {boolean} crlf
 * @property {[string, Progress][]} saves How things stand at each path that it is saved to.
 * @property {string} [version] That of the file when the edit began.
 * @property {string} tag Sets the name of its copy apart.
 */

const EDITS = "draft/edit/";

/** @param {Place} place */
const root = ({ machine, stash }) => escaped`/stashes/${machine}/${stash}`;

/** @param {Place} place */
const fileOf = (place) => root(place) + escaped`/file?path=${place.path}`;

/** How long the hub is waited for when there is a copy to show instead. */
const PATIENCE_MS = 4000;

/** Fetches something and keeps a copy, which it gives while the machine is out of reach. @type {(machine: string, path: string) => Promise<any>} */
async function copied(machine, path) {
  const copy = await loadCopy(path);
  if (copy && live.connection !== "connecting" && !reaches(machine)) return copy;
  const fetching = call("GET", path).then(
    (answer) => (token() && saveCopy(path, answer), answer),
    (error) => {
      if (copy && inDoubt(statusOf(error))) return copy;
      if (statusOf(error) === 404) saveCopy(path);
      throw error;
    },
  );
  return copy ? Promise.race([fetching, new Promise((resolve) => setTimeout(resolve, PATIENCE_MS, copy))]) : fetching;
}

/** @type {(machine: string) => Promise<{ stashes: string[] }>} */
export const listStashes = (machine) => copied(machine, escaped`/stashes/${machine}`);

/** @type {(place: Place) => Promise<Folder>} */
export const listFolder = (place) => copied(place.machine, root(place) + escaped`/list?path=${place.path}`);

/** @type {(place: Place, query: string) => Promise<{ matches: Match[], truncated: boolean }>} */
export const search = (place, query) => call("GET", root(place) + escaped`/search?q=${query}`);

/** @type {(place: Place) => Promise<StashFile>} */
export const readFile = (place) => copied(place.machine, fileOf(place));

/** Waits a while for a file to change or move, and gives nothing if it has not. @type {(place: Place, file: StashFile, signal: AbortSignal) => Promise<StashFile | undefined>} */
export async function nextFile(place, { version, stamp = "" }, signal) {
  const file = await call("GET", fileOf(place) + escaped`&version=${version}&unless=${stamp}`, undefined, { signal });
  if (file.stamp === stamp) return;
  if (!file.path) saveCopy(fileOf(place), file);
  return file;
}

/** @type {(place: Place) => Promise<{ base64: string }>} */
export const readBytes = (place) => copied(place.machine, root(place) + escaped`/bytes?path=${place.path}`);

/** @type {(place: Place, attempt: Attempt) => Promise<Written>} */
export async function writeFile(place, { content, base, key }) {
  const written = await command("PUT", fileOf(place), { content, base }, key);
  // Or a read that fails next would show the file as it was before.
  saveCopy(
    fileOf(place),
    written.path ? undefined : { content, size: content.length, version: written.version, stamp: "saved" },
  );
  return written;
}

/** A machine that refuses to look into a write is one of the first release, and is sent it again. @type {typeof writeFile} */
export const recallWrite = (place, { content, base, key }) =>
  call("PUT", fileOf(place), { content, base }, { key, recall: true }).catch((error) => {
    if (statusOf(error) !== 400) throw error;
    return writeFile(place, { content, base, key });
  });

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
