// Edits or creates a file in a stash. Each keystroke is kept on the phone until the save succeeds.

import { newKey, statusOf } from "../hub/http.js";
import { keepEdit, keptEdit, readFile, recallWrite, writeFile } from "../hub/stashes.js";
import { savedNotice } from "../state/conflicts.js";
import { usesCrlf, withEndings } from "../state/newlines.js";
import { childOf, href, nameOf, parentOf } from "../state/routes.js";
import { saveOnce } from "../state/saving.js";
import { alert, bound, button, field, loaded, VERBATIM } from "../view/controls.js";
import { h } from "../view/dom.js";
import { innerFrame } from "../view/frame.js";
import { back, replace } from "../view/navigation.js";
import { scrollAreaTo, topLineOf } from "../view/scroll.js";
import { confirm } from "../view/sheet.js";
import { Loading, Task } from "../view/task.js";
import { toast } from "../view/toast.js";

/** @import { Edit } from "../hub/stashes.js" */
/** @import { Place, Route } from "../state/routes.js" */

/** To create, `place` is the folder. @type {(mode: "edit" | "create", place: Place, at?: string) => import("../view/frame.js").Screen} */
export function editorScreen(mode, place, at) {
  const route = { name: mode, place };
  const creating = mode === "create";
  /** @type {Route} */
  const parent = { name: creating ? "folder" : "file", place };
  const saving = new Task();
  let changed = Boolean(keptEdit(route));
  let open = true;
  let unmergeable = false;
  /** The file as it is now, which a draft from an earlier visit may be behind. */
  const now = changed && !creating ? new Loading(() => readFile(place)) : undefined;
  /** The text area, and how far it was scrolled at first. @type {{ area: HTMLTextAreaElement, top: number } | undefined} */
  let opened;

  /** @param {HTMLTextAreaElement} area */
  function mount(area) {
    scrollAreaTo(area, Number(at?.slice(1)) || 1);
    opened = { area, top: area.scrollTop };
  }

  function leave() {
    open = false;
    const returning = location.hash.split("&")[0] === href({ name: "file", place });
    if (returning && opened && opened.area.scrollTop !== opened.top) return `:${topLineOf(opened.area)}`;
  }

  /** @type {Loading<Edit>} */
  const editing = new Loading(async () => {
    const [kept, tag] = [keptEdit(route), newKey().slice(0, 4)];
    if (kept || creating) return kept ?? { name: "", content: "", crlf: false, saves: [], tag };
    const { content, version } = await readFile(place);
    if (typeof content !== "string") throw new Error("This file is not text, or is too large to edit here.");
    const crlf = usesCrlf(content);
    return {
      name: "",
      content: withEndings(content, false),
      crlf,
      saves: [[place.path, { base: version }]],
      version,
      tag,
    };
  });

  /** @type {(edit: Edit, part: "name" | "content") => import("../view/dom.js").Props} */
  const editable = (edit, part) => ({
    readonly: saving.busy,
    ...bound(edit[part], (text) => {
      edit[part] = text;
      changed = true;
      keepEdit(route, edit);
    }),
  });

  /** Anywhere but in its own place, the edit is a new file. @type {(edit: Edit, target: Place) => Promise<void>} */
  async function submit(edit, target) {
    // The editor may be left, opened again and typed in while this is on its way.
    const untouched = () => JSON.stringify(keptEdit(route)) === JSON.stringify(edit);
    const saves = new Map(edit.saves);
    let moved;
    try {
      const written = await saveOnce(saves.get(target.path) ?? {}, withEndings(edit.content, edit.crlf), {
        write: (attempt) => writeFile(target, attempt),
        recall: (attempt) => recallWrite(target, attempt),
        keep(progress) {
          const current = untouched();
          edit.saves = [...saves.set(target.path, progress)];
          if (current) keepEdit(route, edit);
        },
        statusOf,
        newKey,
      });
      if (untouched()) keepEdit(route, null);
      moved = written.path && { ...place, path: written.path };
      toast(savedNotice(nameOf(target), written), { stays: written.overruled });
    } catch (error) {
      unmergeable = !creating && [404, 409].includes(statusOf(error));
      throw error;
    }
    if (open && target === place && !moved) back(parent);
    else if (open) replace({ name: "file", place: moved || target });
  }

  /** @param {Edit} edit */
  const save = (edit) => saving.run(() => submit(edit, creating ? childOf(place, edit.name.trim()) : place));

  /** @param {Edit} edit */
  function saveCopy(edit) {
    const name = nameOf(place).replace(/(?<=.)(\.[^.]*)?$/, `-${edit.tag}$&`);
    saving.run(() => submit(edit, childOf(parentOf(place), name)));
  }

  const discard = () =>
    confirm("Discard this draft?", "What you typed will be lost.", "Discard", async () => {
      keepEdit(route, null);
      back(parent);
    });

  /** @param {Edit} edit */
  function changedMeanwhile(edit) {
    const file = now?.value;
    if (!file?.content || file.version === (edit.version ?? edit.saves[0]?.[1].base)) return null;
    const notice = "The file has changed since this draft was begun. Saving merges the two. It now reads:";
    return h(
      "details.card.tip.meanwhile",
      { "aria-label": "The file as it is now", open: true },
      h("summary", {}, notice),
      h("pre.plain", { tabindex: 0 }, file.content),
    );
  }

  /** @param {Edit} edit */
  const fields = (edit) => [
    changedMeanwhile(edit),
    creating && field("File name", { ...VERBATIM, ...editable(edit, "name"), placeholder: "notes.md" }),
    h("textarea.card.editor", {
      "aria-label": "Contents",
      placeholder: "Write here",
      autocapitalize: "off",
      mount,
      ...editable(edit, "content"),
    }),
  ];

  /** @param {Edit} edit */
  function footerView(edit) {
    const disabled = !changed || (creating && !edit.name.trim());
    return h(
      "footer.dock",
      {},
      alert(
        saving.error && `${saving.error.replace(/\.$/, "")}. Your draft is kept on this phone.`,
        unmergeable && button("Save a copy", { class: "small", onclick: () => saveCopy(edit) }),
      ),
      h(
        "div.buttons",
        {},
        button("Discard", { disabled: !changed || saving.busy, onclick: discard }),
        button("Save", { class: "primary", disabled, onclick: () => save(edit) }, saving.busy),
      ),
    );
  }

  function view() {
    const folder = [place.stash, (creating ? place : parentOf(place)).path].filter(Boolean).join("/");
    const frame = {
      title: creating ? "New file" : nameOf(place),
      subtitle: changed ? `${folder} · Unsaved` : folder,
      parent,
      machine: place.machine,
    };
    return innerFrame({ ...frame, footer: editing.value && footerView(editing.value) }, loaded(editing, fields));
  }

  return { view, leave, reconnected: () => editing.error && editing.reload() };
}
