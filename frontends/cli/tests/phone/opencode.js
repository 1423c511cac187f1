// The two versions of OpenCode: where they are, how to keep them offline, and their tools.

import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { join } from "node:path";

const program = (name) =>
  join(import.meta.dirname, "node_modules", `${name}-linux-${process.arch}`, "bin/opencode");

const question = (text, labels) => {
  const options = labels.map((label) => ({ label, description: `Choose ${label}` }));
  return {
    tool: "question",
    input: { questions: [{ question: text, header: "Choice", options }] },
  };
};

const glob = (pattern) => ({ tool: "glob", input: { pattern } });

/** For each major version, its program, its own settings, and the model's calls to its tools. */
export const versions = {
  1: {
    program: program("opencode"),
    settings: { server: { mdns: false } },
    tools: {
      glob,
      question,
      shell: (command) => ({ tool: "bash", input: { command, description: "Run a command" } }),
      edit: (filePath, oldString, newString) => ({
        tool: "edit",
        input: { filePath, oldString, newString },
      }),
      subagent: (prompt) => ({
        tool: "task",
        input: { prompt, description: "Delegate", subagent_type: "general" },
      }),
      stash: (name, input) => ({ tool: `stash_${name}`, input }),
    },
  },
  2: {
    program: program("@opencode/cli"),
    settings: {
      plugins: ["provider.*", "websearch.*", "wellknown", "browser"].map((id) => `-opencode.${id}`),
    },
    tools: {
      glob,
      question,
      shell: (command) => ({ tool: "shell", input: { command } }),
      edit: (path, oldString, newString) => ({
        tool: "edit",
        input: { path, oldString, newString },
      }),
      subagent: (prompt) => ({
        tool: "subagent",
        input: { prompt, description: "Delegate", agent: "general" },
      }),
      stash: (name, input) => ({
        tool: "execute",
        input: { code: `return await tools.stash.${name}(${JSON.stringify(input)})` },
      }),
    },
  },
};

const SWITCHED_OFF = [
  "AUTOUPDATE",
  "CLAUDE_CODE",
  "DEFAULT_PLUGINS",
  "EXTERNAL_SKILLS",
  "FREE_MODELS",
  "LSP_DOWNLOAD",
  "MODELS_FETCH",
  "PROJECT_CONFIG",
];

/**
 * Makes `home` a home in which OpenCode knows only the model at `modelUrl`, and returns the whole
 * environment to run it in. Nothing here makes it ask before it acts: that is the link's job.
 */
export function offlineHome(version, home, modelUrl) {
  assert.deepEqual(Object.keys(networkInterfaces()), ["lo"], "run this through ./isolated");
  const config = join(home, ".config/opencode");
  const write = (name, value) => writeFileSync(join(config, name), JSON.stringify(value));
  mkdirSync(join(home, "tmp"), { recursive: true });
  // With these two, it believes that its plugin package is installed.
  mkdirSync(join(config, "node_modules"), { recursive: true });
  write("package-lock.json", {
    packages: { "": { dependencies: { "@opencode-ai/plugin": "*" } } },
  });
  write("opencode.json", {
    ...version.settings,
    autoupdate: false,
    share: "disabled",
    lsp: false,
    formatter: false,
    model: "mock/scripted",
    small_model: "mock/scripted",
    enabled_providers: ["mock"],
    provider: {
      mock: {
        npm: "@ai-sdk/openai-compatible",
        options: { baseURL: `${modelUrl}/v1`, apiKey: "unused" },
        models: { scripted: { tool_call: true, limit: { context: 200_000, output: 4096 } } },
      },
    },
    permission: { webfetch: "deny", websearch: "deny", bash: { "*": "allow", "shred *": "deny" } },
    agent: { bold: { mode: "primary", permission: { "*": "allow" } } },
  });
  return {
    ...Object.fromEntries(SWITCHED_OFF.map((name) => [`OPENCODE_DISABLE_${name}`, "1"])),
    OPENCODE_PURE: "1",
    npm_config_offline: "true",
    PATH: process.env.PATH,
    HOME: home,
    TMPDIR: join(home, "tmp"),
    XDG_CACHE_HOME: join(home, ".cache"),
    XDG_CONFIG_HOME: join(home, ".config"),
    XDG_DATA_HOME: join(home, ".local/share"),
    XDG_STATE_HOME: join(home, ".local/state"),
  };
}
