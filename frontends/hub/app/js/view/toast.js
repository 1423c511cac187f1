// A short notice that goes away by itself, unless it must not be missed.

import { button } from "./controls.js";
import { h } from "./dom.js";
import { redraw } from "./redraw.js";

const SHOWN_MS = 4000;

let text = "";
let staying = false;
let timer = 0;

/** One that `stays` waits to be dismissed. @type {(notice: string, options?: { stays?: boolean }) => void} */
export function toast(notice, { stays = false } = {}) {
  [text, staying] = [notice, stays];
  clearTimeout(timer);
  if (notice && !stays) timer = setTimeout(toast, SHOWN_MS, "");
  redraw();
}

export function toastView() {
  const dismiss = staying && button("OK", { class: "small", onclick: () => toast("") });
  const notice = text && h("p.toast", { key: text, class: staying && "staying" }, text, dismiss);
  return h("div.toasts", { role: "status", "aria-label": "Notice" }, notice);
}
