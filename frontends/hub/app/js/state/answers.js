// What has been chosen or typed in answer to an agent's question.

/** @import { Question } from "./types.js" */
/** @typedef {{ chosen: string[], own: string }} Answer */

/** @type {Answer} */
export const UNANSWERED = { chosen: [], own: "" };

/** Where only one answer is allowed, a choice takes the place of what was typed. @type {(question: Question, answer: Answer, label: string) => Answer} */
export function choose(question, { chosen, own }, label) {
  if (!question.multiple) return { chosen: [label], own: "" };
  return { chosen: chosen.includes(label) ? chosen.filter((other) => other !== label) : [...chosen, label], own };
}

/** Where only one answer is allowed, typing takes the place of a choice. @type {(question: Question, answer: Answer, own: string) => Answer} */
export const type = (question, { chosen }, own) => ({ chosen: question.multiple ? chosen : [], own });

/** What to send, which is empty until the question is answered. @type {(question: Question, answer: Answer) => string[]} */
export function given(question, { chosen, own }) {
  const all = [
    ...question.options.map(({ label }) => label).filter((label) => chosen.includes(label)),
    own.trim(),
  ].filter(Boolean);
  return question.multiple ? [...new Set(all)] : all.slice(0, 1);
}
