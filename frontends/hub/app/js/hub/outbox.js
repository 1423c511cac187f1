// Sends each session's prompts one at a time, in order, and keeps each on the phone until it is known to have arrived.

import { keysUnder, load, save } from "../device/storage.js";
import { inDoubt, reconnectDelay } from "../state/retry.js";
import { escaped } from "../state/routes.js";
import { stillUnsent } from "../state/transcript.js";
import { messageOf } from "../state/wording.js";
import { redraw } from "../view/redraw.js";
import { call, newKey, statusOf } from "./http.js";
import { live, news, reaches, sessionById } from "./live.js";

/**
 * @typedef {object} Fate
 * @property {boolean} [tried] Whether it may have arrived. Sending it again then acts once.
 * @property {number} [accepted] When the machine said that it had it.
 * @property {string} [error] Why it was refused. It holds up those after it until the person decides.
 * @property {string} [delay] Why it has not been confirmed.
 * @typedef {import("../state/transcript.js").Unsent & Fate} Prompt
 */

const UNSENT = "draft/unsent/";
/** How long a connection that has come back is given to bring what was missed. */
const CATCH_UP_MS = 300;
/** How long an accepted prompt stays on screen while its message is on the way. */
const ECHO_MS = 5000;

/** The sessions whose prompts this page is sending. @type {Set<string>} */
const sending = new Set();

/** @type {(session: string) => Prompt[]} */
const stored = (session) =>
  load(UNSENT + session, []).map((/** @type {Prompt} */ prompt) => ({ tried: true, ...prompt }));

/** @type {(session: string, prompts: Prompt[]) => void} */
const store = (session, prompts) => save(UNSENT + session, prompts.length ? prompts : null);

/** @type {(session: string, key: string, change: Partial<Prompt>) => void} */
function amend(session, key, change) {
  store(
    session,
    stored(session).map((prompt) => (prompt.key === key ? { ...prompt, ...change } : prompt)),
  );
  redraw();
}

/** Lets go of the prompts that have arrived, and gives the others. @type {(session: string) => Prompt[]} */
export function outstanding(session) {
  const all = stored(session);
  const queued = sessionById(session)?.queued?.map(({ id }) => id) ?? [];
  /** @type {Prompt[]} */
  const unseen = stillUnsent(all, live.world.chats.get(session)?.messages ?? []);
  const rest = unseen.filter(
    ({ key, accepted }) => !queued.includes(key) && !(accepted && Date.now() - accepted >= ECHO_MS),
  );
  if (rest.length < all.length) store(session, rest);
  return rest;
}

/** The first prompt that was refused, or cannot be sent now. @param {string} session */
export const undelivered = (session) =>
  outstanding(session).find(
    ({ error, delay, accepted }) => error || delay || (!accepted && !reaches(sessionById(session)?.machine)),
  );

/** @type {(session: string, text: string) => void} */
export function send(session, text) {
  store(session, [...stored(session), { key: newKey(), text, after: null, tried: false }]);
  deliver(session);
}

/** @type {(session: string, key: string) => void} */
export function retry(session, key) {
  amend(session, key, { error: undefined });
  deliver(session);
}

/** Has every prompt wait for the person, since under another enrolment a repeat would act again. */
export function holdAll() {
  for (const session of sessions())
    for (const { key } of stored(session))
      amend(session, key, { error: "This was not confirmed before the phone was signed out.", tried: false });
}

/** Gives whether the prompt was taken back. One that may be on its way is first called off. @type {(session: string, prompt: Prompt) => Promise<boolean>} */
export async function withdraw(session, { key, text, tried }) {
  try {
    if (tried) {
      await call("POST", escaped`/sessions/${session}/prompt`, { text, id: key }, { key, recall: true });
      amend(session, key, { accepted: Date.now(), error: undefined, delay: undefined });
      setTimeout(redraw, ECHO_MS);
      return false;
    }
  } catch (error) {
    if (inDoubt(statusOf(error))) throw new Error(`${messageOf(error)} Until it is back, this cannot be called off.`);
  }
  store(
    session,
    stored(session).filter((prompt) => prompt.key !== key),
  );
  deliver(session);
  return true;
}

/** @param {string} session */
async function deliver(session) {
  if (sending.has(session)) return;
  sending.add(session);
  for (let failures = 0; ;) {
    const prompt = outstanding(session).find(({ accepted }) => !accepted);
    if (!prompt || prompt.error || !reaches(sessionById(session)?.machine)) break;
    failures = (await attempt(session, prompt)) ? 0 : failures + 1;
    if (failures) await new Promise((resolve) => setTimeout(resolve, reconnectDelay(failures, Math.random())));
  }
  sending.delete(session);
}

/** Gives whether there was a clear answer. @type {(session: string, prompt: Prompt) => Promise<boolean>} */
async function attempt(session, { key, text, tried, after }) {
  const chat = live.world.chats.get(session);
  // A prompt that is still queued would be taken for this one, if it has the same words.
  const twin = sessionById(session)?.queued?.some((queued) => queued.text === text);
  const newest = chat && !chat.stale && !twin ? (chat.messages.at(-1)?.created ?? 0) : null;
  amend(session, key, { tried: true, after: tried ? after : newest });
  try {
    await call("POST", escaped`/sessions/${session}/prompt`, { text, id: key }, { key });
    amend(session, key, { accepted: Date.now(), delay: undefined });
    setTimeout(redraw, ECHO_MS);
  } catch (error) {
    if (inDoubt(statusOf(error))) {
      amend(session, key, { delay: messageOf(error) });
      return false;
    }
    // A machine answers a repeated key as it did before, so after a refusal only a new key can succeed. If it failed
    // half way, the prompt may yet appear.
    amend(session, key, {
      error: messageOf(error),
      key: newKey(),
      tried: false,
      ...(statusOf(error) !== 502 && { after: null }),
    });
  }
  return true;
}

const sessions = () => keysUnder(UNSENT).map((key) => key.slice(UNSENT.length));

let timer = 0;
news.addEventListener("change", () => {
  timer ||= setTimeout(() => {
    timer = 0;
    sessions().forEach(deliver);
  }, CATCH_UP_MS);
});
