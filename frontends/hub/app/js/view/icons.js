// The app's icons, as strokes on a 24-unit grid.

import { h } from "./dom.js";

const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z";

const PATHS = {
  alert: `${RING}M12 7.5v5.5M12 16.4v.1`,
  back: "M15 4.5 7.5 12l7.5 7.5",

  changes: "M7 3h10a2 2 0 0 1 2 2v14a2 2 0 0 1-2 2H7a2 2 0 0 1-2-2V5a2 2 0 0 1 2-2zM12 7v6M9 10h6M9 16.5h6",
  chat: "M7 4h10a4 4 0 0 1 4 4v5a4 4 0 0 1-4 4h-5l-5 4v-4a4 4 0 0 1-4-4V8a4 4 0 0 1 4-4z",
  check: "m5 12.5 4.5 4.5L19 7.5",
  close: "m6.5 6.5 11 11m0-11-11 11",
  down: "M12 5v14m-6-6 6 6 6-6",
  edit: "m4 20 1-4.5L16.5 4 20 7.5 8.5 19zM14 6.5l3.5 3.5",
  file: "M7 3h7l5 5v11a2 2 0 0 1-2 2H7a2 2 0 0 1-2-2V5a2 2 0 0 1 2-2zM13.5 3.5v5h5",
  folder: "M5 5h4l2.5 2.5H19a2 2 0 0 1 2 2V17a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2V7a2 2 0 0 1 2-2z",
  forward: "m9.5 6 6 6-6 6",
  machine: "M5 15.5V7a1.5 1.5 0 0 1 1.5-1.5h11A1.5 1.5 0 0 1 19 7v8.5zM2.5 19h19",
  plus: "M12 5v14M5 12h14",
  question: `${RING}M9.5 9.5a2.5 2.5 0 1 1 4 2c-1 .7-1.5 1-1.5 2M12 16.7v.1`,
  refresh: "M19.5 13.5a7.7 7.7 0 1 1-1-5.5M19.5 3.5v5h-5",
  search: "M10.5 4a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM15.5 15.5 20 20",
  send: "M12 19V5m-6 6 6-6 6 6",
  settings: "M3 7h9m6 0h3M3 17h3m6 0h9M15 4a3 3 0 1 0 0 6 3 3 0 0 0 0-6zM9 14a3 3 0 1 0 0 6 3 3 0 0 0 0-6z",
  shell: "m5 7 5 5-5 5M13 17.5h6",
  stash: "m12 3.5 9 4.5-9 4.5L3 8zM3 12.3l9 4.5 9-4.5M3 16.5l9 4.5 9-4.5",
  stop: "M8 8h8v8H8z",
};

/** @typedef {keyof typeof PATHS} Icon */

/** @param {Icon} name */
export const icon = (name) =>
  h("svg.icon", { class: `icon-${name}`, viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: PATHS[name] }));

/** @param {import("../state/types.js").Request} request */
export function requestIcon(request) {
  if (request.type === "question") return icon("question");
  return icon(request.action === "shell" || request.action === "edit" ? request.action : "alert");
}

export const spinner = () => h("span.spinner", { "aria-hidden": "true" });
