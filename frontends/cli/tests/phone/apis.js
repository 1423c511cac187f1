// The streaming APIs of four kinds of model. Each reads a request as `{role, text}` messages, and
// writes the pieces of a reply as its events.

import { randomUUID } from "node:crypto";

const id = (prefix) => `${prefix}_${randomUUID().replaceAll("-", "")}`;

const textOf = (content) =>
  Array.isArray(content) ? content.map((part) => part.text ?? "").join("") : (content ?? "");

/** Chat completions, which OpenCode is set to use. */
const completions = {
  messages: ({ messages }) =>
    messages.map(({ role, content }) => ({ role, text: textOf(content) })),
  writer(emit) {
    const send = (delta, finish_reason = null) =>
      emit({ object: "chat.completion.chunk", choices: [{ index: 0, delta, finish_reason }] });
    let calls = 0;
    send({ role: "assistant" });
    return {
      text: (content) => send({ content }),
      reasoning: (reasoning_content) => send({ reasoning_content }),
      call({ tool, input }) {
        const call = { name: tool, arguments: JSON.stringify(input) };
        send({
          tool_calls: [{ index: calls++, id: id("call"), type: "function", function: call }],
        });
      },
      end(isCut) {
        send({}, isCut ? "length" : calls > 0 ? "tool_calls" : "stop");
        emit("[DONE]");
      },
    };
  },
};

/** Anthropic's messages, for Claude Code. */
const messages = {
  messages: (request) =>
    request.messages.flatMap(({ role, content }) => {
      if (role !== "user" || !Array.isArray(content)) return { role, text: textOf(content) };
      return content.map((block) =>
        block.type === "tool_result"
          ? { role: "tool", text: textOf(block.content) }
          : { role, text: block.text ?? "" },
      );
    }),
  writer(emit, { model }) {
    const usage = { input_tokens: 1, output_tokens: 1 };
    let [index, open, reason] = [-1, "", "end_turn"];
    const close = () => open && emit({ type: "content_block_stop", index });
    function add(content_block, delta) {
      if (open !== "text" || content_block.type !== "text") {
        close();
        emit({ type: "content_block_start", index: ++index, content_block });
      }
      open = content_block.type;
      emit({ type: "content_block_delta", index, delta });
    }
    const message = {
      id: id("msg"),
      type: "message",
      role: "assistant",
      model,
      content: [],
      usage,
    };
    emit({ type: "message_start", message });
    return {
      text: (text) => add({ type: "text", text: "" }, { type: "text_delta", text }),
      call({ tool, input }) {
        const delta = { type: "input_json_delta", partial_json: JSON.stringify(input) };
        add({ type: "tool_use", id: id("toolu"), name: tool, input: {} }, delta);
        reason = "tool_use";
      },
      end() {
        close();
        emit({ type: "message_delta", delta: { stop_reason: reason }, usage });
        emit({ type: "message_stop" });
      },
    };
  },
};

/** OpenAI's responses, for Codex. */
const responses = {
  messages: ({ input }) =>
    input.map(({ type, role, content, output }) => {
      if (type.endsWith("_output")) return { role: "tool", text: textOf(output) };
      return { role: role ?? "assistant", text: textOf(content) };
    }),
  writer(emit) {
    const response = { id: id("resp") };
    let said;
    const item = (text) => ({
      type: "message",
      id: said.id,
      role: "assistant",
      content: [{ type: "output_text", text }],
    });
    function close() {
      if (said) emit({ type: "response.output_item.done", item: item(said.text) });
      said = undefined;
    }
    emit({ type: "response.created", response });
    return {
      text(delta) {
        if (!said) {
          said = { id: id("msg"), text: "" };
          emit({ type: "response.output_item.added", item: item("") });
        }
        said.text += delta;
        emit({ type: "response.output_text.delta", item_id: said.id, delta });
      },
      call({ tool, input, namespace }) {
        close();
        const call =
          typeof input === "string"
            ? { type: "custom_tool_call", input }
            : { type: "function_call", namespace, arguments: JSON.stringify(input) };
        emit({
          type: "response.output_item.done",
          item: { ...call, call_id: id("call"), name: tool },
        });
      },
      end() {
        close();
        emit({ type: "response.completed", response });
      },
    };
  },
};

/** Google's contents, for Gemini CLI. */
const contents = {
  messages: (request) =>
    request.contents.flatMap(({ role, parts }) => {
      if (role === "model") return { role: "assistant", text: textOf(parts) };
      return parts.map(({ text = "", functionResponse: result }) =>
        result ? { role: "tool", text: JSON.stringify(result) } : { role, text },
      );
    }),
  writer(emit) {
    const send = (part, finishReason) =>
      emit({ candidates: [{ content: { role: "model", parts: [part] }, finishReason }] });
    return {
      text: (text) => send({ text }),
      call: ({ tool, input }) => send({ functionCall: { name: tool, args: input } }),
      end: () => send({ text: "" }, "STOP"),
    };
  },
};

/** The API that is served at a path, if any is. */
export function apiAt(path) {
  if (path.includes(":streamGenerateContent")) return contents;
  return { completions, messages, responses }[/\/(\w+)(\?|$)/.exec(path)?.[1]];
}
