// Waiting for a condition.

import { setTimeout } from "node:timers/promises";

/** How long anything may take, in milliseconds. Only a failing test waits this long. */
export const PATIENCE = Number(process.env.STASH_TEST_PATIENCE ?? 120_000);

/** Repeats `check` until it does not throw, and returns what it returned. */
export async function eventually(check) {
  const deadline = performance.now() + PATIENCE;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (performance.now() > deadline) throw error;
      await setTimeout(50);
    }
  }
}
