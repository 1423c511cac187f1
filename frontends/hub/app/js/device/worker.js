// Registers the service worker, and moves to a new version of the app when the person agrees.

import { go } from "../view/navigation.js";
import { redraw } from "../view/redraw.js";
import { parseRoute } from "../state/routes.js";

/** @type {ServiceWorkerRegistration | undefined} */
let registration;

export const updateReady = () => Boolean(registration?.waiting && navigator.serviceWorker.controller);

export const applyUpdate = () => registration?.waiting?.postMessage("activate");

/** Without HTTPS there is no worker, and the app works only online. */
export async function registerWorker() {
  const workers = navigator.serviceWorker;
  if (!workers) return;
  let controlled = Boolean(workers.controller);
  workers.addEventListener("controllerchange", () => {
    if (controlled) location.reload();
    controlled = true;
  });
  workers.onmessage = (event) => go(parseRoute(String(event.data)));
  registration = await workers.register("/sw.js").catch(() => undefined);
  const watch = () => registration?.installing?.addEventListener("statechange", redraw);
  registration?.addEventListener("updatefound", watch);
  watch();
  if (updateReady()) applyUpdate();
  document.addEventListener("visibilitychange", () => {
    if (!document.hidden) registration?.update().catch(() => {});
  });
}
