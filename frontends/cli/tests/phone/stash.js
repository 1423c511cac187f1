// The `stash` binary with a home of its own.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";

import { PATIENCE, eventually } from "./waiting.js";

const BINARY = process.env.STASH_TEST_BINARY;

/** A command that goes on while the test does. */
class Running {
  stdout = "";
  stderr = "";
  #child;

  constructor(args, env) {
    this.#child = spawn(BINARY, args, { env, stdio: ["ignore", "pipe", "pipe"] });
    this.#child.stdout.setEncoding("utf8").on("data", (text) => (this.stdout += text));
    this.#child.stderr.setEncoding("utf8").on("data", (text) => (this.stderr += text));
    this.exited = once(this.#child, "exit");
  }

  /** Waits for stdout to match, and returns the text that did. */
  prints(pattern) {
    return eventually(() => {
      assert.match(this.stdout, pattern);
      return this.stdout.match(pattern)[0];
    });
  }

  succeeds() {
    return eventually(() => assert.equal(this.#child.exitCode, 0, this.stderr));
  }

  async kill(signal = "SIGKILL") {
    this.#child.kill(signal);
    await this.exited;
  }
}

export class Stash {
  #env;
  #started = [];

  constructor(home, env) {
    assert(BINARY, "STASH_TEST_BINARY must name the stash binary");
    mkdirSync(home, { recursive: true });
    this.home = home;
    this.#env = { ...env, STASH_HOME: home, STASH_LOG: "trace" };
  }

  /** The output of a command that succeeds. */
  async run(args, input = "") {
    const command = promisify(execFile)(BINARY, args, { env: this.#env, timeout: PATIENCE });
    // A command that reads nothing may have ended already.
    command.child.stdin.on("error", () => {}).end(input);
    return (await command).stdout;
  }

  start(args) {
    this.#started.push(new Running(args, this.#env));
    return this.#started.at(-1);
  }

  /** The content of each file in the home whose path matches. */
  files(pattern) {
    const entries = readdirSync(this.home, { recursive: true, withFileTypes: true });
    const paths = entries.filter((it) => it.isFile()).map((it) => join(it.parentPath, it.name));
    return paths.filter((path) => pattern.test(path)).map((path) => readFileSync(path, "latin1"));
  }

  remove(path) {
    rmSync(join(this.home, path), { recursive: true });
  }

  /** All that the commands have logged, to files and to stderr. */
  log() {
    return [...this.files(/\.log$/), ...this.#started.map((it) => it.stderr)].join("\n");
  }

  async close() {
    await Promise.all(this.#started.map((command) => command.kill()));
  }
}
