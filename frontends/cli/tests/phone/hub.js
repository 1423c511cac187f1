// A hub on its default port, which is free in a network of the test's own.

import { join } from "node:path";

import { Stash } from "./stash.js";

export class Hub {
  url = "http://127.0.0.1:3000";
  #server;

  constructor(folder, pushUrl) {
    this.stash = new Stash(join(folder, "hub"), {
      STASH_HUB__PUSH_CONTACT: "mailto:ada@example.com",
      STASH_HUB__PUSH_HOSTS: new URL(pushUrl).host,
    });
  }

  async start() {
    this.#server = this.stash.start(["hub", "serve"]);
    await this.#server.prints(/^Listening at /);
  }

  /** The link that a hub with no phone prints. */
  enrolmentLink() {
    return this.#server.prints(/^http:\S+\/enrol\/\S+(?=\n)/m);
  }

  async ask(...args) {
    return JSON.parse(await this.stash.run(["hub", ...args, "--json"]));
  }

  async stop() {
    await this.#server.kill("SIGTERM");
    await this.#server.succeeds();
  }

  kill() {
    return this.#server.kill();
  }
}
