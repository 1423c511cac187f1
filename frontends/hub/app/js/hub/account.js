// This phone's enrolment: gaining a token, giving it up and losing it.

import { clearNotifications, unsubscribe } from "../device/push.js";
import { discardDrafts, load, save } from "../device/storage.js";
import { call, newKey, token } from "./http.js";
import { start, stop } from "./live.js";
import { holdAll } from "./outbox.js";

/** How long signing out waits for the hub. */
const PATIENCE_MS = 5000;

/** What the person must know about how this phone came to have no token. */
export const farewell = () => load("farewell", "");
let leaving = false;

/** @type {(code: string, name: string) => Promise<void>} */
export async function enrol(code, name) {
  // The token is the phone's own, so that asking again after a lost answer needs no new code.
  save("offered", load("offered", "") || newKey() + newKey());
  const enrolment = await call("POST", "/enrol", { code, name, token: load("offered", "") });
  save("token", enrolment.token);
  save("id", enrolment.id);
  save("offered", null);
  save("farewell", null);
  leaving = false;
  // Asks the browser not to evict the token and drafts when space is short.
  navigator.storage?.persist?.().catch(() => {});
  await start();
}

/** The phone is wiped whether or not the hub can be told. */
export async function signOut() {
  // The hub may close the socket as revoked before it answers.
  leaving = true;
  const id = load("id", "");
  await call("DELETE", "/enrol", undefined, { signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => {
    const how = id ? `\`stash hub revoke ${id}\`` : "`stash hub devices`, and `stash hub revoke` with its id";
    if (token()) save("farewell", `This phone is wiped, but the hub was not told. Where the hub runs, run ${how}.`);
  });
  discardDrafts();
  await forget();
}

/** Drafts stay, for the person to send after enrolling again. */
export async function forget() {
  if (!leaving) save("farewell", "The hub no longer accepts this phone. Enrol it again with a new code.");
  holdAll();
  clearNotifications({ all: true }).catch(() => {});
  save("token", null);
  save("id", null);
  unsubscribe().catch(() => {});
  navigator.clearAppBadge?.().catch(() => {});
  await stop();
}
