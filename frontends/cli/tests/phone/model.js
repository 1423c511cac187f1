// A language model that follows scripts.
//
// A script is the replies to one prompt: the first, then one after each round of tool results.
// A reply is a list of pieces: text, `{reasoning}`, `{tool, input}`, a `Gate`, or last `CUT`. In
// place of a reply, an `Error` refuses the request, with its `status` and `headers` if it has them.

import { apiAt } from "./apis.js";
import { serve } from "./loopback.js";

/** Ends a reply as the limit on tokens does. */
export const CUT = {};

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

async function stream(reply, api, request, response) {
  function emit(event) {
    const name = event.type ? `event: ${event.type}\n` : "";
    response.write(`${name}data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`);
  }
  response.writeHead(200, { "content-type": "text/event-stream" });
  const writer = api.writer(emit, request);
  for (const piece of reply) {
    if (piece instanceof Gate) await piece.pass();
    else if (typeof piece === "string") writer.text(piece);
    else if (piece.reasoning) writer.reasoning(piece.reasoning);
    else if (piece.tool) writer.call(piece);
  }
  writer.end(reply.includes(CUT));
  response.end();
}

export class Model {
  /** What every session comes to be called. */
  title = "Scripted session";
  #scripts = new Map();
  #latest = [];

  static async start() {
    const model = new Model();
    const server = await serve(({ url }, body, response) => {
      const api = apiAt(url);
      return api ? model.#answer(api, JSON.parse(body), response) : response.writeHead(404).end();
    });
    return Object.assign(model, server);
  }

  /** Sets the replies to a message that contains `prompt`. */
  script(prompt, ...replies) {
    this.#scripts.set(prompt, replies);
  }

  /** The messages with this role in the conversation that the agent sent last. */
  heard(role) {
    return this.#latest.filter((message) => message.role === role).map(({ text }) => text);
  }

  #replyTo(messages) {
    this.#latest = messages;
    let [round, next] = [0, ""];
    for (const { role, text } of messages.toReversed()) {
      // One reply can come back as several messages.
      if (role === "assistant" && next !== role) round += 1;
      next = role;
      if (role !== "user") continue;
      const prompt = [...this.#scripts.keys()].findLast((key) => text.includes(key));
      if (prompt) return this.#scripts.get(prompt)[round];
    }
  }

  async #answer(api, request, response) {
    const scripted = request.tools?.length ? this.#replyTo(api.messages(request)) : [this.title];
    const reply = scripted ?? new Error("the script has no reply to this");
    if (!(reply instanceof Error)) return stream(reply, api, request, response);
    response.writeHead(reply.status ?? 400, {
      "content-type": "application/json",
      ...reply.headers,
    });
    response.end(JSON.stringify({ error: { message: reply.message } }));
  }
}
