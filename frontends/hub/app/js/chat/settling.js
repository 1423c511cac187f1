// The sending of a decision on one request.

import { command, statusOf } from "../hub/http.js";
import { live, update } from "../hub/live.js";
import { escaped } from "../state/routes.js";
import { withoutRequest } from "../state/world.js";
import { h } from "../view/dom.js";
import { redraw } from "../view/redraw.js";
import { Task } from "../view/task.js";
import { toast } from "../view/toast.js";

/** A new card ignores taps for this long, so that one meant for what was there before approves nothing. */
const ARMING_MS = 400;

/** @param {number} others */
export const position = (others) => h("span", {}, others > 0 && `1 of ${others + 1}`);

export class Settling extends Task {
  #armed = false;
  #request;

  /** @param {import("../state/types.js").Request} request */
  constructor(request) {
    super();
    this.#request = request;
    setTimeout(() => {
      this.#armed = true;
      redraw();
    }, ARMING_MS);
  }

  get disabled() {
    return this.busy || !this.#armed;
  }

  /** @type {(verb: "approve" | "deny" | "answer", body: object, sent?: () => void) => Promise<void>} */
  send(verb, body, sent) {
    const { session, id } = this.#request;
    return this.run(async () => {
      try {
        await command("POST", escaped`/sessions/${session}/${verb}/${id}`, body);
      } catch (error) {
        if (statusOf(error) !== 404 && statusOf(error) !== 409) throw error;
        toast("That request was already settled.");
      }
      sent?.();
      update(withoutRequest(live.world, session, id));
    });
  }
}
