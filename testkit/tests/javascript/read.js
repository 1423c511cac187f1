// Prints a stash's files as JSON, as the named build of Automerge's JavaScript library reads them.
import { readFileSync } from "node:fs";
import { join } from "node:path";

const [library, folder] = process.argv.slice(2);
const automerge = await import(library);

/**
 * @param {string} name a document's path in the stash, without its extension
 * @returns {any}
 */
const load = (name) => automerge.load(readFileSync(join(folder, `${name}.automerge`)));

/** @type {Record<string, string>} */
const files = {};
for (const [path, entry] of Object.entries(load("structure").files)) {
  if (typeof entry.created !== "number") throw new Error(`${path} has no time of creation`);
  const { content } = load(`docs/${entry.docId}`);
  files[path] = content instanceof Uint8Array ? Buffer.from(content).toString() : String(content);
}
console.log(JSON.stringify(files));
