// The first screen, where a single-use code makes this phone one of the hub's.

import { enrol, farewell } from "../hub/account.js";
import { enrolmentCode } from "../state/codes.js";
import { alert, bound, button, field, VERBATIM } from "../view/controls.js";
import { h } from "../view/dom.js";
import { replace } from "../view/navigation.js";
import { Task } from "../view/task.js";

/**
 * A code from a link still waits for a tap, since on iOS it may be wanted in the installed app instead.
 * @type {(code: string, next: import("../state/routes.js").Route) => import("../view/frame.js").Screen}
 */
export function enrolScreen(code, next) {
  const task = new Task();
  let name = /iPhone|iPad|Android/.exec(navigator.userAgent)?.[0] ?? "Phone";
  const inSafariTab = Reflect.get(navigator, "standalone") === false;

  async function submit() {
    await enrol(code.trim(), name.trim());
    replace(next);
  }

  const form = () =>
    h(
      "form.welcome",
      { onsubmit: () => task.run(submit) },
      h(
        "div.empty",
        {},
        h("img.logo", { src: "/icons/icon.svg", alt: "" }),
        h("h1", { tabindex: -1 }, "Stash"),
        h("p", {}, "Direct the coding agents on your machines, wherever you are."),
      ),
      inSafariTab &&
        h(
          "p.card.tip",
          {},
          "For notifications, first choose Share, then Add to Home Screen. Open Stash from there and enter this code.",
        ),
      field("Enrolment code", {
        ...VERBATIM,
        ...bound(code, (text) => (code = enrolmentCode(text))),
        class: "code",
        autocapitalize: "characters",
        placeholder: "XXXX-XXXX-XXXX",
      }),
      field("Name of this phone", { ...bound(name, (text) => (name = text)), maxlength: 60 }),
      alert(task.error || farewell()),
      button("Enrol", { class: "primary", type: "submit", disabled: !code.trim() || !name.trim() }, task.busy),
      h("p.note", {}, "For a code, run ", h("code", {}, "stash hub invite"), " where the hub runs."),
    );

  return { view: () => [h("div.stage", {}, h("main", {}, form()))] };
}
