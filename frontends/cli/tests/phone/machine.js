// A developer's machine: a git project with a remote, the Stash daemon, and either OpenCode or
// the other agents.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { offlineAgents } from "./agents.js";
import { offlineHome } from "./opencode.js";
import { Stash } from "./stash.js";
import { eventually } from "./waiting.js";

/** A process that has ended has no command line, even before its parent has waited for it. */
const hasEnded = (pid) =>
  !existsSync(`/proc/${pid}`) || !readFileSync(`/proc/${pid}/cmdline`, "utf8");

export class Machine {
  /** The daemon's token, and the password of each OpenCode that has been seen. */
  secrets = new Set();
  #env;
  #program;

  constructor(folder, version, modelUrl) {
    const token = randomUUID();
    this.secrets.add(token);
    const home = join(folder, "home");
    this.project = join(folder, "shop");
    this.#program = version?.program;
    this.#env = version
      ? { ...offlineHome(version, home, modelUrl), STASH_REMOTE__OPENCODE: version.program }
      : offlineAgents(home, this.project, modelUrl);
    this.stash = new Stash(join(home, ".stash"), { ...this.#env, STASH_DAEMON__TOKEN: token });
    this.#createProject();
  }

  #createProject() {
    mkdirSync(this.project);
    this.write("README.md", "# Shop\n");
    this.git("config", "--global", "user.name", "Ada");
    this.git("config", "--global", "user.email", "ada@example.com");
    this.git("init", "--initial-branch", "main");
    this.git("init", "--bare", "../origin.git");
    this.git("remote", "add", "origin", "../origin.git");
    this.commitAll();
    this.git("push", "--set-upstream", "origin", "main");
  }

  git(...args) {
    const options = { cwd: this.project, env: this.#env, encoding: "utf8", stdio: "pipe" };
    return execFileSync("git", args, options).trim();
  }

  commitAll() {
    this.git("add", "--all");
    this.git("commit", "--allow-empty", "--message", "Work so far");
  }

  path(name) {
    return join(this.project, name);
  }

  /** A file in the project, or nothing if it is missing. */
  read(name) {
    return existsSync(this.path(name)) ? readFileSync(this.path(name), "utf8") : undefined;
  }

  write(name, content, mode) {
    writeFileSync(this.path(name), content, { mode });
  }

  /** The machine's credential at the hub. */
  key() {
    return JSON.parse(this.stash.files(/pairing\.json$/)[0]).key;
  }

  async status() {
    return JSON.parse(await this.stash.run(["remote", "status", "--json"]));
  }

  /** Waits for a connected link and a healthy agent, and returns the agent's status. */
  ready() {
    return eventually(async () => {
      const { link, agent } = await this.status();
      assert.deepEqual([link.state, agent?.state], ["connected", "healthy"]);
      if (agent.pid && this.#program) {
        const environment = readFileSync(`/proc/${agent.pid}/environ`, "utf8");
        this.secrets.add(environment.match(/OPENCODE_SERVER_PASSWORD=([^\0]+)/)[1]);
      }
      return agent;
    });
  }

  /** A request to the OpenCode that the daemon started, as a person at the desk might make it. */
  async askOpenCode(path, body) {
    const { pid } = await this.ready();
    const port = readFileSync(`/proc/${pid}/cmdline`, "utf8").match(/--port\0(\d+)/)[1];
    const password = readFileSync(`/proc/${pid}/environ`, "utf8").match(/SERVER_PASSWORD=(\w+)/)[1];
    const headers = {
      authorization: `Basic ${btoa(`opencode:${password}`)}`,
      "content-type": "application/json",
    };
    const response = await fetch(`http://127.0.0.1:${port}${path}`, {
      method: "POST",
      headers,
      body: JSON.stringify(body),
    });
    assert(response.ok, `${path}: ${response.status}`);
    return response.json();
  }

  /** The processes of the agents that have one. */
  async agentProcesses() {
    return (await this.status()).agents.flatMap(({ pid }) => pid ?? []);
  }

  async startDaemon() {
    await this.stash.run(["start"]);
    await this.ready();
  }

  /** Also waits for the end of the agents that the daemon started. */
  async killDaemon() {
    await this.ready();
    const agents = await this.agentProcesses();
    const { daemon } = JSON.parse(await this.stash.run(["status", "--json"]));
    process.kill(daemon.pid, "SIGKILL");
    for (const pid of [daemon.pid, ...agents]) {
      await eventually(() => assert(hasEnded(pid), `process ${pid} lives on`));
    }
  }

  /** Also waits for the agents, which write to the home as they end. */
  async stop() {
    const agents = await this.agentProcesses();
    await this.stash.run(["stop"]);
    for (const pid of agents)
      await eventually(() => assert(hasEnded(pid), `process ${pid} lives on`));
  }

  /** Also waits for the daemon to start another. */
  async killAgent() {
    const { pid } = await this.ready();
    process.kill(pid, "SIGKILL");
    await eventually(async () => assert.notEqual((await this.ready()).pid, pid));
  }

  /** Starts an OpenCode as its user might, and restarts the daemon attached to it. */
  async attachToOwnAgent() {
    await this.stash.run(["stop"]);
    const password = randomUUID();
    this.secrets.add(password);
    const env = { ...this.#env, OPENCODE_SERVER_PASSWORD: password };
    const args = ["serve", "--hostname", "127.0.0.1", "--port", "4200"];
    spawn(this.#program, args, { cwd: this.project, env, stdio: "ignore" }).unref();
    const remote = { opencode_url: "http://127.0.0.1:4200", opencode_password: password };
    writeFileSync(join(this.stash.home, "config.json"), JSON.stringify({ remote }));
    await this.startDaemon();
  }
}
