// The card on which an agent's questions are answered.

import { load, save } from "../device/storage.js";
import { choose, given, type, UNANSWERED } from "../state/answers.js";
import { alert, bound, button, growingField, rowText } from "../view/controls.js";
import { h } from "../view/dom.js";
import { icon } from "../view/icons.js";
import { position, Settling } from "./settling.js";

/** @import { Answer } from "../state/answers.js" */
/** @import { Question, Questions } from "../state/types.js" */

/** @param {Questions} request */
export function questionCard(request) {
  const { questions } = request;
  const settling = new Settling(request);
  const key = `draft/answers/${request.session}/${request.id}`;
  const answers = load(
    key,
    questions.map(() => UNANSWERED),
  );
  const forget = () => save(key, null);
  const all = () => questions.map((question, index) => given(question, answers[index]));

  /** @type {(question: Question, index: number) => import("../view/dom.js").View} */
  function questionView(question, index) {
    /** @param {Answer} answer */
    const set = (answer) => {
      answers[index] = answer;
      save(key, answers);
    };
    const options = question.options.map(({ label, description }) => {
      const input = h("input", {
        type: question.multiple ? "checkbox" : "radio",
        name: `question-${index}`,
        "aria-label": label,
        "aria-description": description,
        checked: answers[index].chosen.includes(label),
        onclick: () => set(choose(question, answers[index], label)),
      });
      return h("label.option", {}, input, rowText(label, description));
    });
    const own = bound(answers[index].own, (text) => set(type(question, answers[index], text)));
    return h(
      "fieldset.stack",
      { disabled: settling.busy },
      h("legend", {}, question.text, question.multiple && h("small", {}, "Choose any that apply")),
      options,
      (question.custom || options.length === 0) && growingField("Your own answer", own),
    );
  }

  /** @param {number} others How many wait behind it. */
  return (others) =>
    h(
      "section.request",
      { key: request.id, "aria-label": "Question" },
      h("header", {}, icon("question"), h("h2", {}, "The agent asks"), position(others)),
      questions.map(questionView),
      alert(settling.error),
      h(
        "div.buttons",
        {},
        button("Dismiss", { disabled: settling.disabled, onclick: () => settling.send("deny", {}, forget) }),
        button(
          "Answer",
          {
            class: "primary",
            disabled: settling.disabled || all().some((answer) => answer.length === 0),
            onclick: () => settling.send("answer", { answers: all() }, forget),
          },
          settling.busy,
        ),
      ),
    );
}
