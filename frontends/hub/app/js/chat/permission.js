// The card on which a command, an edit or another tool call is allowed or denied.

import { draft } from "../device/storage.js";
import { headline } from "../state/attention.js";
import { hasHidden } from "../state/hidden.js";
import { count } from "../state/wording.js";
import { exact, patchView } from "../view/code.js";
import { alert, bound, button, growingField } from "../view/controls.js";
import { h } from "../view/dom.js";
import { requestIcon } from "../view/icons.js";
import { position, Settling } from "./settling.js";

/** A longer command may begin above the top of the screen. */
const GLANCE = { lines: 8, characters: 400 };

/** @param {import("../state/types.js").Permission} request */
export function permissionCard(request) {
  const { detail, diff, always, reach } = request;
  const settling = new Settling(request);
  const reason = draft(`reason/${request.session}/${request.id}`);
  const subject = h("div.subject", {}, h("pre.exact", {}, exact(detail)), diff && patchView(diff));
  const disguised = hasHidden([detail, diff?.replaceAll("\r\n", "\n"), ...always].join("\n"));
  const lines = detail.split("\n").length;
  const long = lines > GLANCE.lines || detail.length > GLANCE.characters;
  const lasting = Boolean(reach) || always.length > 0;
  let denying = Boolean(reason.get());

  const choices = () => [
    lasting &&
      h(
        "p.note",
        {},
        h("b", {}, "Always allow: "),
        `${reach ?? "Later requests that match are allowed too, in other sessions as well."} `,
        always.map((pattern) => h("code.exact", {}, exact(pattern))),
      ),
    h(
      "div.buttons",
      {},
      button("Deny", { disabled: settling.disabled, onclick: () => (denying = true) }),
      lasting &&
        button("Always allow", {
          disabled: settling.disabled,
          onclick: () => settling.send("approve", { always: true }),
        }),
    ),
    button(
      "Allow once",
      { class: "primary", disabled: settling.disabled, onclick: () => settling.send("approve", { always: false }) },
      settling.busy,
    ),
  ];

  const deny = () => settling.send("deny", { reason: reason.get().trim() || undefined }, () => reason.set(""));
  /** @param {number} others */
  const denial = (others) => [
    growingField("Reason", {
      ...bound(reason.get(), reason.set),
      placeholder: "Reason (optional)",
      mount: (area) => area.focus(),
    }),
    h("p.note", {}, "With a reason, the agent hears it and goes on. Without one, it stops."),
    others > 0 &&
      h("p.note.caution", {}, `This also denies the ${count(others, "other request")} unseen, and may end the turn.`),
    h(
      "div.buttons",
      {},
      button("Cancel", { disabled: settling.busy, onclick: () => (denying = false) }),
      button("Confirm deny", { class: "danger", onclick: deny }, settling.busy),
    ),
  ];

  /** @param {number} others How many wait behind it. */
  return (others) =>
    h(
      "section.request",
      { key: request.id, "aria-label": "Permission request" },
      h("header", {}, requestIcon(request), h("h2", {}, exact(`${headline(request)}?`)), position(others)),
      subject,
      long && h("p.note", {}, `${count(lines, "line")}, ${count(detail.length, "character")}. Read it from the top.`),
      disguised && h("p.note.caution", {}, "This holds hidden characters, shown above by their code points."),
      alert(settling.error),
      h("div.stack", { key: String(denying) }, denying ? denial(others) : choices()),
    );
}
