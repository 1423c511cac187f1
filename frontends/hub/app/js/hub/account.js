// This phone's enrolment: gaining a token, giving it up and losing it.

import { unsubscribe } from "../device/push.js";
import { discardDrafts, save } from "../device/storage.js";
import { call, token } from "./http.js";
import { start, stop } from "./live.js";

/** Whether the token was taken away, rather than given up. */
export let revoked = false;
let leaving = false;

/** @type {(code: string, name: string) => Promise<void>} */
export async function enrol(code, name) {
  const enrolment = await call("POST", "/enrol", { code, name });
  save("token", enrolment.token);
  revoked = leaving = false;
  // Asks the browser not to evict the token and drafts when space is short.
  navigator.storage?.persist?.().catch(() => {});
  await start();
}

export async function signOut() {
  // The hub may close the socket as revoked before it answers.
  leaving = true;
  try {
    await call("DELETE", "/enrol");
  } catch (error) {
    leaving = !token();
    if (!leaving) throw error;
  }
  discardDrafts();
  await forget();
}

/** Drafts stay, for the person to send after enrolling again. */
export async function forget() {
  revoked = !leaving;
  save("token", null);
  unsubscribe().catch(() => {});
  navigator.clearAppBadge?.().catch(() => {});
  await stop();
}
