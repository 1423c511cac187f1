// Confirms the six digits that a machine shows, which joins it to the hub.

import { call } from "../hub/http.js";
import { pairingCode } from "../state/codes.js";
import { href } from "../state/routes.js";
import { alert, bound, button, emptyState, field } from "../view/controls.js";
import { h } from "../view/dom.js";
import { innerFrame } from "../view/frame.js";
import { replace } from "../view/navigation.js";
import { Task } from "../view/task.js";
import { toast } from "../view/toast.js";

export const PAIR = href({ name: "pair", code: "" });

export const noMachines = () =>
  emptyState(
    "machine",
    "No machines yet",
    "Pair the computer that your code is on.",
    h("a.button.primary", { href: PAIR }, "Pair a machine"),
  );

/** A code from a link still waits for a tap, since anyone can send a link. @type {(linked: string) => import("../view/frame.js").Screen} */
export function pairScreen(linked) {
  const task = new Task();
  let code = pairingCode(linked);

  async function submit() {
    const { machine } = await call("POST", "/pair/verify", { code });
    toast(`Paired with ${machine.name}`);
    replace({ name: "sessions" });
  }

  const form = () =>
    h(
      "form.welcome",
      { onsubmit: () => task.run(submit) },
      linked
        ? emptyState("machine", "Is this your code?", "Pair only if your own machine is showing these six digits.")
        : emptyState(
            "machine",
            "Run this on the machine",
            h("code.command", {}, `stash remote pair ${location.origin} --project DIR`),
          ),
      field("Pairing code", {
        ...bound(code, (text) => (code = pairingCode(text))),
        class: "code digits",
        inputmode: "numeric",
        autocomplete: "one-time-code",
        placeholder: "000000",
      }),
      alert(task.error),
      button("Pair", { class: "primary", type: "submit", disabled: code.length < 6 }, task.busy),
      h("p.note", {}, "A code lasts five minutes and works once."),
    );

  return { view: () => innerFrame({ title: "Pair a machine", parent: { name: "sessions" } }, form()) };
}
