// A language model that follows scripts, behind the streaming API for chat completions.
//
// A script is the replies to one prompt: the first, then one after each round of tool results.
// A reply is a list of pieces: text, `{reasoning}`, `{tool, input}` or a `Gate`. In place of a
// reply, an `Error` refuses the request.

import { randomUUID } from "node:crypto";

import { serve } from "./loopback.js";

/** Holds a reply in mid-stream until the test opens it. */
export class Gate {
  #opened = Promise.withResolvers();

  open() {
    this.#opened.resolve();
  }

  pass() {
    return this.#opened.promise;
  }
}

const textOf = ({ content }) =>
  Array.isArray(content) ? content.map((part) => part.text ?? "").join("") : (content ?? "");

function deltaOf(piece, index) {
  if (typeof piece === "string") return { content: piece };
  if (piece.reasoning) return { reasoning_content: piece.reasoning };
  const call = { name: piece.tool, arguments: JSON.stringify(piece.input) };
  return { tool_calls: [{ index, id: `call_${randomUUID()}`, type: "function", function: call }] };
}

async function stream(reply, response) {
  const send = (delta, finish_reason = null) => {
    const choices = [{ index: 0, delta, finish_reason }];
    response.write(`data: ${JSON.stringify({ object: "chat.completion.chunk", choices })}\n\n`);
  };
  response.writeHead(200, { "content-type": "text/event-stream" });
  send({ role: "assistant" });
  let calls = 0;
  for (const piece of reply) {
    if (piece instanceof Gate) await piece.pass();
    else send(deltaOf(piece, piece.tool ? calls++ : undefined));
  }
  send({}, calls > 0 ? "tool_calls" : "stop");
  response.end("data: [DONE]\n\n");
}

export class Model {
  /** What every session comes to be called. */
  title = "Scripted session";
  #scripts = new Map();
  #latest = [];

  static async start() {
    const model = new Model();
    const server = await serve((_, body, response) => model.#answer(JSON.parse(body), response));
    return Object.assign(model, server);
  }

  /** Sets the replies to a message that contains `prompt`. */
  script(prompt, ...replies) {
    this.#scripts.set(prompt, replies);
  }

  /** The messages with this role in the conversation that the agent sent last. */
  heard(role) {
    return this.#latest.filter((message) => message.role === role).map(textOf);
  }

  #replyTo({ messages, tools }) {
    if (!tools?.length) return [this.title];
    this.#latest = messages;
    let round = 0;
    for (const message of messages.toReversed()) {
      if (message.role === "assistant") round += 1;
      if (message.role !== "user") continue;
      const prompt = [...this.#scripts.keys()].findLast((key) => textOf(message).includes(key));
      if (prompt) return this.#scripts.get(prompt)[round];
    }
  }

  async #answer(request, response) {
    const reply = this.#replyTo(request) ?? new Error("the script has no reply to this");
    if (!(reply instanceof Error)) return stream(reply, response);
    response.writeHead(400, { "content-type": "application/json" });
    response.end(JSON.stringify({ error: { message: reply.message } }));
  }
}
