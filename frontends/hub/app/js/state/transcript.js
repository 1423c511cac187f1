// One session's messages in order, and which of the phone's own prompts have appeared among them.

/** @import { Message, Part } from "./types.js" */

/**
 * A prompt that has left the composer and is not yet in the transcript.
 * @typedef {object} Unsent
 * @property {string} key Its idempotency key.
 * @property {string} text
 * @property {number | null} after When the newest message was made as it was first sent. Null until then.
 */

/** @type {(a: Message, b: Message) => number} */
const order = (a, b) => a.created - b.created || Number(a.id > b.id) - Number(a.id < b.id);

/**
 * With `more`, a message before the first is left out, as it would hide the gap between them.
 * @type {(messages: Message[], message: Message, more: boolean) => Message[]}
 */
export function withMessage(messages, message, more) {
  const others = messages.filter(({ id }) => id !== message.id);
  if (more && others.length === messages.length && messages.length > 0 && order(message, messages[0]) < 0)
    return messages;
  return [...others, message].sort(order);
}

/** @type {(messages: Message[], id: string, part: Part) => Message[]} */
export function withPart(messages, id, part) {
  return messages.map((message) => {
    if (message.id !== id) return message;
    const parts = message.parts.map((other) => (other.id === part.id ? part : other));
    return { ...message, parts: parts.includes(part) ? parts : [...parts, part] };
  });
}

/** @param {Message} message */
export const textOf = (message) =>
  message.parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");

/**
 * The prompts that have not appeared. One message accounts for one prompt, so saying the same twice loses neither.
 * @type {(unsent: Unsent[], messages: Message[]) => Unsent[]}
 */
export function stillUnsent(unsent, messages) {
  for (const prompt of unsent) {
    const { after, text } = prompt;
    const echo =
      after !== null && messages.find((m) => m.role === "user" && m.created > after && textOf(m).trim() === text);
    if (!echo) continue;
    const rest = unsent
      .filter((other) => other !== prompt)
      .map((other) =>
        other.text === text && other.after !== null ? { ...other, after: Math.max(other.after, echo.created) } : other,
      );
    return stillUnsent(rest, messages);
  }
  return unsent;
}
