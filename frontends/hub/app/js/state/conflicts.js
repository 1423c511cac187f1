// What a person is told of a conflict, and of what settling it will do.

import { count } from "./wording.js";

/** @import { Conflict, Keep, Side, Written } from "./types.js" */

/** @type {(name: string, written: Written) => string} */
export function savedNotice(name, { merged, conflict_count, overruled, path }) {
  if (overruled) return `Part of your edit is not in ${name}: it collided with another, and is kept in a conflict.`;
  const saved = `Saved${path ? ` to ${path}` : ""}${merged ? ", and merged with changes made meanwhile" : ""}`;
  return conflict_count ? `${saved}. The file has ${count(conflict_count, "conflict")}.` : saved;
}

/** Where a side is now. @type {(conflict: Conflict, side: Side) => string} */
export function standing({ kind, sides }, { current }) {
  if (kind === "copy") return current && sides.length > 1 ? "Kept the name" : "In the copy";
  return current ? "In the file" : "Not in the file";
}

/** What stands in for a side that has no text. @type {(conflict: Conflict, side: Side) => string} */
export function absence({ kind }, { current }) {
  if (kind === "overlap") return "Removed this passage";
  return kind === "revived" && !current ? "Deleted the file" : "Empty, or cannot be shown";
}

/** @type {(conflict: Conflict, keep: Keep) => string} */
export function consequence({ kind, path, sides }, keep) {
  if (keep === "current" || sides.length < 2) return "No file changes.";
  if (kind === "copy") return keep === 1 ? `${path} is deleted.` : `${path} replaces the file that kept the name.`;
  if (kind === "revived") return keep === 1 ? `${path} stays.` : `${path} is deleted.`;
  return "The passage will be as this side has it. The other sides stay in the history.";
}
