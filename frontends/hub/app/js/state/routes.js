// The app's addresses. They are fragments, so that a code in one reaches no server's log.

/** @typedef {{ machine: string, stash: string, path: string }} Place A file or folder in a stash. */
/**
 * @typedef {{ name: "sessions" | "stashes" | "settings" }
 *   | { name: "enrol" | "pair", code: string }
 *   | { name: "chat" | "changes", session: string }
 *   | { name: "folder" | "file" | "edit" | "create" | "conflicts", place: Place, query?: string, at?: string }} Route
 * In a file, `at` is a heading, or a colon and the number of a line.
 */

const PLACE_SCREENS = /** @type {const} */ (["file", "edit", "create", "conflicts"]);

/** Anything unknown is the list of sessions. @type {(hash: string) => Route} */
export function parseRoute(hash) {
  const [, path, search] = /^#?\/?([^?]*)\??(.*)$/s.exec(hash) ?? [];
  const [top, first = "", second = "", third = ""] = segments(path);
  if (top === "enrol" || top === "pair") return { name: top, code: first };
  if (top === "sessions" && first) return { name: second === "changes" ? "changes" : "chat", session: first };
  if (top === "stashes" && second) {
    const params = new URLSearchParams(search);
    const name = PLACE_SCREENS.find((screen) => screen === third) ?? "folder";
    return {
      name,
      place: { machine: first, stash: second, path: params.get("path") ?? "" },
      query: params.get("q") ?? "",
      ...(params.get("at") ? { at: params.get("at") ?? "" } : {}),
    };
  }
  return { name: top === "stashes" || top === "settings" ? top : "sessions" };
}

/** @param {Route} route */
export function href(route) {
  if ("code" in route) return `#/${route.name}`;
  if ("session" in route) return escaped`#/sessions/${route.session}` + (route.name === "changes" ? "/changes" : "");
  if (!("place" in route)) return `#/${route.name}`;
  const { machine, stash, path } = route.place;
  return (
    escaped`#/stashes/${machine}/${stash}/${route.name}?path=${path}` +
    (route.query ? escaped`&q=${route.query}` : "") +
    (route.at ? escaped`&at=${route.at}` : "")
  );
}

/** A template tag for a URL, in which each value stays one component. @type {(text: TemplateStringsArray, ...values: string[]) => string} */
export const escaped = (text, ...values) =>
  String.raw(text, ...values.map((value) => encodeURIComponent(value.replace(/\p{Cs}/gu, "\ufffd"))));

/** The folder that holds a place. @type {(place: Place) => Place} */
export const parentOf = (place) => ({ ...place, path: place.path.split("/").slice(0, -1).join("/") });

/** @type {(place: Place, name: string) => Place} */
export const childOf = (place, name) => ({ ...place, path: place.path ? `${place.path}/${name}` : name });

/** @param {Place} place */
export const nameOf = (place) => place.path.split("/").at(-1) || place.stash;

/** @param {string} path */
function segments(path) {
  try {
    return path.split("/").map(decodeURIComponent);
  } catch {
    return [];
  }
}
