// The working tree's diff, and the commit of exactly that diff.

import { draft } from "../device/storage.js";
import { call, command, statusOf } from "../hub/http.js";
import { sessionById } from "../hub/live.js";
import { escaped } from "../state/routes.js";
import { count, messageOf } from "../state/wording.js";
import { exact, patchView } from "../view/code.js";
import { alert, bound, button, emptyState, growingField, iconButton, loaded, toggle } from "../view/controls.js";
import { h, memo } from "../view/dom.js";
import { innerFrame } from "../view/frame.js";
import { icon } from "../view/icons.js";
import { back } from "../view/navigation.js";
import { Loading, Task } from "../view/task.js";

/** @import { Diff, FileDiff, Shipped } from "../state/types.js" */

/** A larger diff starts as a list of files, each drawn when it is opened. */
const OPEN_LINES = 600;

/** @type {(id: string) => import("../view/frame.js").Screen} */
export function changesScreen(id) {
  const parent = /** @type {const} */ ({ name: "chat", session: id });
  /** @type {Loading<Diff>} */
  const diff = new Loading(() => call("GET", escaped`/sessions/${id}/diff`));
  const message = draft(`commit/${id}`);
  const shipping = new Task();
  /** The files that were opened or closed by hand. @type {Map<string, boolean>} */
  const opened = new Map();
  const contents = memo((/** @type {FileDiff} */ { patch }) =>
    patch
      ? patchView(patch)
      : h("p.note", {}, patch === "" ? "No lines changed." : "Not text, or too large to show. It will be committed."),
  );
  let push = false;
  let conflict = "";
  /** @type {Shipped | undefined} */
  let shipped;

  async function refresh() {
    await diff.reload();
    conflict = shipping.error = "";
  }

  /** @param {Diff} reviewed */
  async function ship({ digest, remote }) {
    try {
      shipped = await command("POST", escaped`/sessions/${id}/ship`, {
        digest,
        message: message.get().trim(),
        push: push && Boolean(remote),
      });
      message.set("");
    } catch (error) {
      if (statusOf(error) !== 409) throw error;
      // Whatever stood in the way, such as a change or a merge in progress, the diff is out of date.
      conflict = messageOf(error);
    }
  }

  /** @param {Diff} reviewed */
  function filesView({ files }) {
    if (files.length === 0) return emptyState("check", "No changes", "The working tree matches the last commit.");
    const total = { additions: sum(files, "additions"), deletions: sum(files, "deletions") };
    /** @param {FileDiff} file */
    const fileView = (file) => {
      const open = opened.get(file.path) ?? total.additions + total.deletions <= OPEN_LINES;
      return h(
        "details.card.file",
        {
          key: file.path,
          "aria-label": file.path,
          open,
          ontoggle: (event) => opened.set(file.path, event.target.open),
        },
        h(
          "summary",
          {},
          icon("forward"),
          h("span.path.exact", {}, exact(file.path)),
          file.status !== "modified" && h("span.tag", {}, file.status),
          tally(file),
        ),
        open && contents(file),
      );
    };
    return [h("p.totals", {}, `${count(files.length, "file")} changed`, tally(total)), ...files.map(fileView)];
  }

  /** @param {Diff} reviewed */
  function shipForm(reviewed) {
    const disabled = !message.get().trim() || diff.busy || Boolean(conflict);
    return h(
      "form.dock",
      { onsubmit: () => shipping.run(() => ship(reviewed)) },
      conflict
        ? alert(conflict, button("Review again", { class: "small", onclick: refresh }, diff.busy))
        : alert(shipping.error),
      growingField("Commit message", { ...bound(message.get(), message.set), readonly: shipping.busy }),
      reviewed.remote && toggle(`Push to ${reviewed.remote}`, push, (on) => (push = on), shipping.busy),
      button("Ship", { class: "primary", type: "submit", disabled }, shipping.busy),
    );
  }

  function view() {
    const frame = { title: "Changes", subtitle: diff.value?.branch, parent, machine: sessionById(id)?.machine };
    if (shipped) {
      const { commit, pushed, push_error: problem } = shipped;
      const footer = h("footer.dock", {}, button("Done", { class: "primary", onclick: () => back(parent) }));
      const outcome = [
        "Committed ",
        h("code", {}, commit.slice(0, 7)),
        pushed ? ` and pushed to ${diff.value?.remote}.` : ".",
      ];
      return innerFrame(
        { ...frame, footer },
        emptyState("check", "Shipped", outcome, problem && alert(`The commit stands, but the push failed: ${problem}`)),
      );
    }
    const action = iconButton("Refresh", "refresh", { disabled: diff.busy || shipping.busy, onclick: refresh });
    const footer = !diff.error && diff.value?.files.length ? shipForm(diff.value) : null;
    return innerFrame({ ...frame, action, footer }, loaded(diff, filesView));
  }

  return { view, reconnected: () => diff.error && refresh() };
}

/** @type {(files: FileDiff[], side: "additions" | "deletions") => number} */
const sum = (files, side) => files.reduce((total, file) => total + file[side], 0);

/** @param {{ additions: number, deletions: number }} lines */
const tally = ({ additions, deletions }) =>
  h("span.tally", {}, additions > 0 && h("ins", {}, `+${additions}`), deletions > 0 && h("del", {}, `−${deletions}`));
