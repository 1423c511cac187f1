// Requests to the hub, repeated where that is safe.

import { load } from "../device/storage.js";
import { Keys, retryDelay, UNREACHABLE } from "../state/retry.js";

/** Just over the hub's wait for a machine. The repeat of a slower command, such as a ship, joins the first. */
const TIMEOUT_MS = 65_000;

export class HubError extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export const statusOf = (error) => (error instanceof HubError ? error.status : -1);

export const token = () => load("token", "");

export const newKey = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");

/** Fires `revoked` when the hub no longer accepts this phone's token. */
export const credential = new EventTarget();

const keys = new Keys();

/**
 * @typedef {object} Sending
 * @property {string} [key] Its idempotency key.
 * @property {boolean} [recall] Whether only to learn how the command with that key went, and to call it off if it never arrived.
 * @property {AbortSignal} [signal]
 */

/** Sends a request once. @type {(method: string, path: string, body?: unknown, how?: Sending) => Promise<any>} */
export async function call(method, path, body, { key, recall, signal: own } = {}) {
  const bearer = token();
  const headers = new Headers();
  if (bearer) headers.set("Authorization", `Bearer ${bearer}`);
  if (key) headers.set("Idempotency-Key", key);
  if (recall) headers.set("Idempotency-Recall", "1");
  if (body !== undefined) headers.set("Content-Type", "application/json");
  const signal = own ?? AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(path, { method, headers, body: JSON.stringify(body), cache: "no-store", signal }).catch(
    () => null,
  );
  const answer = await response?.json().catch(() => null);
  if (response?.ok && answer) return answer;
  if (response && typeof answer?.error === "string") {
    if (response.status === 401 && bearer && bearer === token()) credential.dispatchEvent(new Event("revoked"));
    throw new HubError(response.status, answer.error);
  }
  // Any other answer is a proxy's, or was cut short.
  if (response && response.status >= 400 && response.status < 500)
    throw new HubError(response.status, `The request was refused with status ${response.status}.`);
  throw new HubError(UNREACHABLE, navigator.onLine ? "Cannot reach the hub." : "This phone is offline.");
}

/**
 * Has a machine do something once, however often the request is repeated, here or by the person.
 * @type {(method: string, path: string, body?: unknown, key?: string) => Promise<any>}
 */
export async function command(method, path, body = {}, ownKey) {
  const identity = JSON.stringify([method, path, body]);
  const key = ownKey ?? keys.take(identity, Date.now()) ?? newKey();
  for (let failures = 1; ; failures++) {
    try {
      return await call(method, path, body, { key });
    } catch (error) {
      const delay = retryDelay(statusOf(error), failures);
      if (delay === undefined) {
        if (!ownKey) keys.failed(identity, key, statusOf(error), Date.now());
        throw error;
      }
      await new Promise((resolve) => setTimeout(resolve, delay));
    }
  }
}
