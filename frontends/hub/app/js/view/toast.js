// A short notice that goes away by itself.

import { h } from "./dom.js";
import { redraw } from "./redraw.js";

const SHOWN_MS = 4000;

let text = "";
let timer = 0;

/** @param {string} notice */
export function toast(notice) {
  text = notice;
  clearTimeout(timer);
  if (notice) timer = setTimeout(toast, SHOWN_MS, "");
  redraw();
}

export const toastView = () =>
  h("div.toasts", { role: "status", "aria-label": "Notice" }, text && h("p.toast", { key: text }, text));
