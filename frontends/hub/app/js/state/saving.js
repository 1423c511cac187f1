// Saves an edit so that nothing is merged twice, even if the answer to an earlier save was lost.

import { inDoubt } from "./retry.js";

/** @import { Written } from "./types.js" */

/**
 * @typedef {object} Attempt
 * @property {string} content
 * @property {string} [base] Without one, the file must be new.
 * @property {string} key Its idempotency key.
 *
 * @typedef {object} Progress
 * @property {string} [base] The version that the edit began from, or that it last saved.
 * @property {Attempt} [doubted] A save that may or may not have been made.
 *
 * @typedef {object} Saver
 * @property {(attempt: Attempt) => Promise<Written>} write
 * @property {(attempt: Attempt) => Promise<Written>} recall Gives the answer to an earlier write, or calls that off.
 * @property {(progress: Progress) => void} keep Stores what the next save must start from.
 * @property {(error: unknown) => number} statusOf
 * @property {() => string} newKey
 */

/**
 * A save in doubt is looked into first. If it was made, it is the base for what was typed since.
 * @type {(progress: Progress, content: string, saver: Saver) => Promise<Written>}
 */
export async function saveOnce({ base, doubted }, content, { write, recall, keep, statusOf, newKey }) {
  /** @param {Attempt} attempt */
  async function send(attempt, how = write) {
    // Kept beforehand, since the app may be closed before there is an answer.
    keep({ base, doubted: attempt });
    try {
      const written = await how(attempt);
      keep({ base: (base = written.version), doubted: undefined });
      return written;
    } catch (error) {
      if (!inDoubt(statusOf(error))) keep({ base, doubted: undefined });
      throw error;
    }
  }

  if (doubted) {
    if (doubted.content === content) return send(doubted);
    await send(doubted, recall).catch((error) => {
      if (inDoubt(statusOf(error))) throw error;
    });
  }
  return send({ content, base, key: newKey() });
}
