// This phone's Web Push subscription, and the notifications that it is showing.

import { call } from "../hub/http.js";
import { redraw } from "../view/redraw.js";
import { load, save } from "./storage.js";

/** @returns {"unsupported" | "blocked" | "on" | "off"} */
export function pushState() {
  if (!navigator.serviceWorker || !("PushManager" in window) || !("Notification" in window)) return "unsupported";
  if (load("push", false) && Notification.permission === "granted") return "on";
  return Notification.permission === "denied" ? "blocked" : "off";
}

/** Must be called from a tap, or Safari will not ask. */
export async function enablePush() {
  if ((await Notification.requestPermission()) !== "granted") throw new Error("Notifications were not allowed.");
  await subscribe();
  save("push", true);
}

export async function disablePush() {
  await call("DELETE", "/push/register");
  await unsubscribe();
}

export async function unsubscribe() {
  save("push", null);
  const registration = await navigator.serviceWorker?.getRegistration();
  await (await registration?.pushManager?.getSubscription())?.unsubscribe();
}

/** A browser may replace or drop a subscription at any time, so each launch tells the hub again. */
export function renewPush() {
  if (pushState() === "on") subscribe().then(redraw, () => {});
}

async function subscribe() {
  const { key } = await call("GET", "/push/key");
  const wanted = Uint8Array.from(atob(key.replaceAll("-", "+").replaceAll("_", "/")), (byte) => byte.charCodeAt(0));
  if (!(await navigator.serviceWorker.getRegistration()))
    throw new Error("The app is not fully installed. Reload it and try again.");
  const { pushManager } = await navigator.serviceWorker.ready;
  const old = await pushManager.getSubscription();
  const oldKey = old?.options?.applicationServerKey;
  if (oldKey && new Uint8Array(oldKey).join() !== wanted.join()) await old.unsubscribe();
  const subscription = await pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: wanted });
  await call("POST", "/push/register", subscription.toJSON());
}

/** Takes down the notifications that lead to the screen now open, or `all`. */
export async function clearNotifications({ all = false } = {}) {
  const registration = await navigator.serviceWorker?.getRegistration();
  for (const notification of (await registration?.getNotifications?.()) ?? []) {
    if (all || notification.data === location.hash) notification.close();
  }
}
