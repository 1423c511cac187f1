// When to try again, and under which idempotency key.

/** No answer came from the hub. */
export const UNREACHABLE = 0;

/** How long a command in doubt keeps its key. Later, the same command is taken to be a new wish. */
const DOUBT_MS = 120_000;

/** Whether a command that failed with this status may have been carried out. @param {number} status */
export const inDoubt = (status) => status === UNREACHABLE || status === 503 || status === 504;

/** The wait before repeating a request that has failed `failures` times, if it is worth repeating. @type {(status: number, failures: number) => number | undefined} */
export function retryDelay(status, failures) {
  const delays = status === UNREACHABLE ? [500, 1500, 4000] : inDoubt(status) ? [1000] : [];
  return delays[failures - 1];
}

/** @type {(failures: number, random: number) => number} */
export const reconnectDelay = (failures, random) => Math.min(500 * 2 ** failures, 10_000) * (0.5 + random / 2);

/** Gives a command the key of its last attempt for as long as that attempt is in doubt. */
export class Keys {
  /** @type {Map<string, { key: string, at: number }>} */
  #doubted = new Map();

  /** @type {(command: string, now: number) => string | undefined} */
  take(command, now) {
    const last = this.#doubted.get(command);
    this.#doubted.delete(command);
    return last && now - last.at < DOUBT_MS ? last.key : undefined;
  }

  /** @type {(command: string, key: string, status: number, now: number) => void} */
  failed(command, key, status, now) {
    if (inDoubt(status)) this.#doubted.set(command, { key, at: now });
  }
}
