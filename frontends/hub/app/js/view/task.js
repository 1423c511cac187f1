// The progress of something that a screen is waiting for.

import { messageOf } from "../state/wording.js";
import { redraw } from "./redraw.js";

/** An action that runs once at a time. */
export class Task {
  busy = false;
  error = "";

  /** @param {() => Promise<unknown>} act */
  async run(act) {
    if (this.busy) return;
    this.busy = true;
    this.error = "";
    redraw();
    try {
      await act();
    } catch (error) {
      this.error = messageOf(error);
    }
    this.busy = false;
    redraw();
  }
}

/** A value that starts loading at once. @template T */
export class Loading extends Task {
  /** @type {T | undefined} */
  value;

  /** @param {() => Promise<T>} fetch */
  constructor(fetch) {
    super();
    let again = false;
    const load = async () => {
      // What was asked for during a fetch may be newer than its answer.
      do {
        again = false;
        this.value = await fetch();
      } while (again);
    };
    this.reload = () => {
      again = true;
      return this.run(load);
    };
    this.reload();
  }
}
