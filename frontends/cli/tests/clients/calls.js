// Makes tool calls with the official TypeScript client. A job comes on stdin, and what the client
// saw goes to stdout; `official.rs` describes both.

import { text } from "node:stream/consumers";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

/**
 * @typedef {object} Job
 * @property {string | { command: string, args: string[], env: Record<string, string> }} server
 * @property {[string, Record<string, unknown>][]} calls
 */

/** @type {Job} */
const { server, calls } = JSON.parse(await text(process.stdin));
const client = new Client({ name: "official", version: "1" });
// The client only reports a line on stdout that is not a message, and carries on.
client.onerror = (/** @type {Error} */ error) => {
  throw error;
};
await client.connect(
  typeof server === "string"
    ? new StreamableHTTPClientTransport(new URL(server))
    : new StdioClientTransport(server),
);
const { tools } = await client.listTools();
const results = [];
for (const [name, args] of calls) {
  results.push(await client.callTool({ name, arguments: args }));
}
client.onerror = undefined;
await client.close();
process.stdout.write(JSON.stringify({ tools: tools.map((tool) => tool.name), results }));
