// Times, sizes and counts as people read them.

/** @type {(then: number, now: number) => string} */
export function ago(then, now) {
  const minutes = Math.floor((now - then) / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes} min`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h`;
  if (minutes < 7 * 24 * 60) return `${Math.floor(minutes / 60 / 24)} d`;
  return new Date(then).toLocaleDateString(undefined, { day: "numeric", month: "short" });
}

/** @param {number} time */
export const moment = (time) =>
  new Date(time).toLocaleString(undefined, { day: "numeric", month: "short", hour: "numeric", minute: "2-digit" });

/** @type {(number: number, noun: string) => string} */
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** @type {(retry: { reason: string, at: number }, now: number) => string} */
export function retrying({ reason, at }, now) {
  const minutes = Math.ceil((at - now) / 60_000);
  const when = minutes > 1 ? `in ${minutes} min` : "within a minute";
  return `${reason.replace(/\.$/, "")}. Trying again ${when}.`;
}

/** @param {number} bytes */
export function size(bytes) {
  if (bytes < 1000) return count(bytes, "byte");
  return bytes < 999_500 ? `${Math.round(bytes / 1000)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

/** Shortens a path inside the project, so that the file's name fits on a line. @type {(text: string, project: string) => string} */
export function withinProject(text, project) {
  return text.startsWith(`${project}/`) || text.startsWith(`${project}\\`) ? text.slice(project.length + 1) : text;
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
