// Sends prompts, and keeps each on the phone until it is known to have arrived.

import { load, save } from "../device/storage.js";
import { inDoubt } from "../state/retry.js";
import { escaped } from "../state/routes.js";
import { stillUnsent } from "../state/transcript.js";
import { messageOf } from "../state/wording.js";
import { redraw } from "../view/redraw.js";
import { command, newKey, statusOf } from "./http.js";
import { live } from "./live.js";

/** @import { Unsent } from "../state/transcript.js" */
/** @typedef {Unsent & { accepted?: boolean, error?: string }} Prompt */

/** How long an accepted prompt stays on screen while its message is on the way. */
const ECHO_MS = 5000;

/** The keys of the prompts that this page is sending, or has just sent. @type {Set<string>} */
const sending = new Set();

/** @type {(session: string) => Prompt[]} */
const stored = (session) => load(`draft/unsent/${session}`, []);

/** @type {(session: string, prompts: Prompt[]) => void} */
const store = (session, prompts) => save(`draft/unsent/${session}`, prompts.length ? prompts : null);

/** @type {(session: string, key: string, change: Partial<Prompt>) => void} */
const amend = (session, key, change) =>
  store(
    session,
    stored(session).map((prompt) => (prompt.key === key ? { ...prompt, ...change } : prompt)),
  );

/** Lets go of the prompts that have arrived, and gives the others. @param {string} session */
export function outstanding(session) {
  const all = stored(session);
  /** @type {Prompt[]} */
  const unseen = stillUnsent(all, live.world.chats.get(session)?.messages ?? []);
  const rest = unseen.filter((prompt) => !prompt.accepted || sending.has(prompt.key));
  if (rest.length < all.length) store(session, rest);
  return rest.map((prompt) => ({ ...prompt, sending: sending.has(prompt.key) }));
}

/** The first prompt that failed to send. @param {string} session */
export const undelivered = (session) => outstanding(session).find((prompt) => !prompt.sending);

/** @type {(session: string, text: string) => void} */
export function send(session, text) {
  const chat = live.world.chats.get(session);
  const current = chat && !chat.stale && live.connection === "live";
  const prompt = { key: newKey(), text, after: current ? (chat.messages.at(-1)?.created ?? 0) : null };
  store(session, [...stored(session), prompt]);
  deliver(session, prompt);
}

/** @type {(session: string, prompt: Unsent) => Promise<void>} */
export async function deliver(session, { key, text, after }) {
  sending.add(key);
  try {
    await command("POST", escaped`/sessions/${session}/prompt`, { text }, key);
    amend(session, key, { accepted: true });
    if (after !== null) await new Promise((resolve) => setTimeout(resolve, ECHO_MS));
  } catch (error) {
    // A machine answers a repeated key as it did before, so after a clear refusal only a new key can succeed.
    amend(session, key, { error: messageOf(error), key: inDoubt(statusOf(error)) ? key : newKey() });
  }
  sending.delete(key);
  redraw();
}

/** @type {(session: string, key: string) => void} */
export const withdraw = (session, key) =>
  store(
    session,
    stored(session).filter((prompt) => prompt.key !== key),
  );
