// Where a prompt is typed and a turn is stopped, and the prompts that the agent has not been given.

import { draft } from "../device/storage.js";
import { command } from "../hub/http.js";
import { live, reaches, sessionById } from "../hub/live.js";
import { outstanding, retry, send, withdraw } from "../hub/outbox.js";
import { escaped } from "../state/routes.js";
import { alert, bound, button, growingField, iconButton, sentence } from "../view/controls.js";
import { h } from "../view/dom.js";
import { Task } from "../view/task.js";

/** @import { Session } from "../state/types.js" */
/** @import { Child } from "../view/dom.js" */

/** @param {string} id @param {() => void} sent */
export function composer(id, sent) {
  const text = draft(`prompt/${id}`);
  const queueing = new Task();
  const messages = () => live.world.chats.get(id)?.messages ?? [];
  /** Each turn has its own Stop, so that how one fared says nothing of the next. */
  let stopping = { turn: "", task: new Task() };

  /** With the last message that was seen, a Stop that arrives late ends no later turn. */
  const stop = () =>
    stopping.task.run(() =>
      command("POST", escaped`/sessions/${id}/abort`, { seen: messages().at(-1)?.created ?? sessionById(id)?.updated }),
    );

  function submit() {
    const prompt = text.get().trim();
    if (!prompt) return;
    send(id, prompt);
    text.set("");
    sent();
  }

  /** @param {string} prompt */
  const takeBack = (prompt) => text.set([prompt, text.get()].filter(Boolean).join("\n\n"));

  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => event.key === "Enter" && (event.metaKey || event.ctrlKey) && submit();

  /** Leaves the focus in the field, so that the keyboard stays up. @param {Event} event */
  const onmousedown = (event) => event.preventDefault();

  /** @type {(label: string, key: string, prompt: string, ...below: Child[]) => import("../view/dom.js").View} */
  const bubble = (label, key, prompt, ...below) =>
    h("article.mine.unsent", { key, "aria-label": label }, h("p.bubble", { dir: "auto" }, prompt), ...below);

  /** @param {Session} session */
  const queuedViews = ({ queued = [], paused }) =>
    queued.map((prompt, index) => {
      const take = async () => {
        await command("POST", escaped`/sessions/${id}/withdraw/${prompt.id}`);
        takeBack(prompt.text);
      };
      const resume = () => queueing.run(() => command("POST", escaped`/sessions/${id}/resume`));
      return bubble(
        "Queued message",
        prompt.id,
        prompt.text,
        h("p.note", {}, paused ? "Queued, and held since the turn did not finish" : "Queued"),
        h(
          "div.buttons",
          {},
          button("Withdraw", { class: "small", disabled: queueing.busy, onclick: () => queueing.run(take) }),
          paused &&
            index === 0 &&
            button("Send now", { class: "small primary", disabled: queueing.busy, onclick: resume }),
        ),
      );
    });

  /** @param {Session} session */
  const unsentViews = ({ machine }) =>
    outstanding(id).map((unsent) => {
      const { key, text: prompt, error, tried, accepted, delay } = unsent;
      const edit = () => queueing.run(async () => (await withdraw(id, unsent)) && takeBack(prompt));
      const waiting = !accepted && (delay || !reaches(machine));
      const state = tried ? `Not confirmed yet, and will be sent again. ${delay ?? ""}` : "Waiting for a connection";
      return bubble(
        "Unsent message",
        key,
        prompt,
        error ? h("p.note.caution", { role: "alert" }, sentence(error)) : waiting && h("p.note", {}, sentence(state)),
        (error || waiting) &&
          h(
            "div.buttons",
            {},
            button("Edit", { class: "small", onclick: edit }),
            error && button("Retry", { class: "small primary", onclick: () => retry(id, key) }),
          ),
      );
    });

  return {
    /** @param {Session} session */
    waiting: (session) => [...queuedViews(session), ...unsentViews(session)],

    /** All that was typed and has not arrived. */
    typed: () => [...outstanding(id).map((prompt) => prompt.text), text.get()].filter(Boolean),

    reconnected: () => (stopping.task.error = queueing.error = ""),

    /** @param {boolean} busy */
    footer(busy) {
      const turn = messages().findLast(({ role }) => role === "user")?.id ?? "";
      if (turn !== stopping.turn) [stopping, queueing.error] = [{ turn, task: new Task() }, ""];
      return h(
        "footer.dock",
        {},
        alert((busy && stopping.task.error) || queueing.error),
        h(
          "form.composer",
          { onsubmit: submit },
          growingField("Message", { ...bound(text.get(), text.set), dir: "auto", onkeydown }),
          busy && iconButton("Stop", "stop", { class: "stop", disabled: stopping.task.busy, onclick: stop }),
          iconButton("Send", "send", { class: "primary", type: "submit", disabled: !text.get().trim(), onmousedown }),
        ),
      );
    },
  };
}
