// Where a prompt is typed and a turn is stopped, and the prompts that have not arrived.

import { draft } from "../device/storage.js";
import { command } from "../hub/http.js";
import { deliver, outstanding, send, withdraw } from "../hub/outbox.js";
import { escaped } from "../state/routes.js";
import { alert, bound, button, growingField, iconButton } from "../view/controls.js";
import { h } from "../view/dom.js";
import { Task } from "../view/task.js";

/** @param {string} session @param {() => void} sent */
export function composer(session, sent) {
  const text = draft(`prompt/${session}`);
  const stopping = new Task();
  const stop = () => stopping.run(() => command("POST", escaped`/sessions/${session}/abort`));

  function submit() {
    const prompt = text.get().trim();
    if (!prompt) return;
    send(session, prompt);
    text.set("");
    sent();
  }

  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => event.key === "Enter" && (event.metaKey || event.ctrlKey) && submit();
  /** Leaves the focus in the field, so that the keyboard stays up. @param {Event} event */
  const onmousedown = (event) => event.preventDefault();

  /** @param {ReturnType<typeof outstanding>[number]} prompt */
  function unsentView(prompt) {
    const edit = () => {
      text.set([prompt.text, text.get()].filter(Boolean).join("\n\n"));
      withdraw(session, prompt.key);
    };
    const failure = [
      h("p.note.caution", { role: "alert" }, prompt.error ?? "The app closed before this was confirmed."),
      h(
        "div.buttons",
        {},
        button("Edit", { class: "small", onclick: edit }),
        button("Retry", { class: "small primary", onclick: () => deliver(session, prompt) }),
      ),
    ];
    const bubble = h("p.bubble", { dir: "auto" }, prompt.text);
    return h(
      "article.mine.unsent",
      { key: prompt.key, "aria-label": "Unsent message" },
      bubble,
      !prompt.sending && failure,
    );
  }

  return {
    unsent: () => outstanding(session).map(unsentView),

    /** All that was typed and has not arrived. */
    typed: () => [...outstanding(session).map((prompt) => prompt.text), text.get()].filter(Boolean),

    /** @param {boolean} busy */
    footer: (busy) =>
      h(
        "footer.dock",
        {},
        busy && alert(stopping.error),
        h(
          "form.composer",
          { onsubmit: submit },
          growingField("Message", { ...bound(text.get(), text.set), dir: "auto", onkeydown }),
          busy && iconButton("Stop", "stop", { class: "stop", disabled: stopping.busy, onclick: stop }),
          iconButton("Send", "send", { class: "primary", type: "submit", disabled: !text.get().trim(), onmousedown }),
        ),
      ),
  };
}
