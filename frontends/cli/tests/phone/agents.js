// Claude Code, Codex and Gemini CLI: how to keep them offline, and their tools.

import { mkdirSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";

/**
 * For each agent, its name on the phone, its mode that asks, and the model's calls to its
 * tools. An edit is a list of replies, since Claude must read a file first.
 */
export const agents = {
  claude: {
    name: "Claude Code",
    asking: "Manual",
    shell: (command) => ({ tool: "Bash", input: { command } }),
    edit: (file_path, old_string, new_string) => [
      [{ tool: "Read", input: { file_path } }],
      [{ tool: "Edit", input: { file_path, old_string, new_string } }],
    ],
    stash: (name, input) => ({ tool: `mcp__stash__${name}`, input }),
  },
  codex: {
    name: "Codex",
    asking: "Read-only",
    shell: (cmd) => ({
      tool: "exec_command",
      input: { cmd, sandbox_permissions: "require_escalated", justification: "It writes" },
    }),
    edit: (path, before, after) => [
      [
        {
          tool: "apply_patch",
          input: `*** Begin Patch\n*** Update File: ${path}\n@@\n-${before}\n+${after}\n*** End Patch\n`,
        },
      ],
    ],
    stash: (name, input) => ({ tool: name, namespace: "mcp__stash", input }),
  },
  gemini: {
    name: "Gemini CLI",
    asking: "Default",
    shell: (command) => ({ tool: "run_shell_command", input: { command } }),
    edit: (file_path, old_string, new_string) => [
      [{ tool: "replace", input: { file_path, old_string, new_string, instruction: "Edit" } }],
    ],
    stash: (name, input) => ({ tool: `mcp_stash_${name}`, input }),
  },
};

/**
 * Makes `home` one in which the three know only the model at `modelUrl`, and returns the variables
 * that they need. Nothing here makes them ask before they act: that is the link's job.
 */
export function offlineAgents(home, project, modelUrl) {
  function write(path, text) {
    mkdirSync(dirname(join(home, path)), { recursive: true });
    writeFileSync(join(home, path), text);
  }
  write(
    ".codex/config.toml",
    `model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features = { plugins = false, apps = false }
model_providers.scripted = { name = "scripted", base_url = "${modelUrl}/v1", wire_api = "responses", env_key = "SCRIPTED_KEY" }
`,
  );
  const gemini = {
    security: { auth: { selectedType: "gemini-api-key" } },
    general: { enableAutoUpdate: false },
    privacy: { usageStatisticsEnabled: false },
    telemetry: { enabled: false },
    model: { name: "gemini-2.5-pro" },
  };
  write(".gemini/settings.json", JSON.stringify(gemini));
  write(".gemini/trustedFolders.json", JSON.stringify({ [project]: "TRUST_FOLDER" }));
  return {
    HOME: home,
    PATH: [join(import.meta.dirname, "node_modules/.bin"), process.env.PATH].join(delimiter),
    ANTHROPIC_API_KEY: "unused",
    ANTHROPIC_BASE_URL: modelUrl,
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    DISABLE_AUTOUPDATER: "1",
    DISABLE_TELEMETRY: "1",
    SCRIPTED_KEY: "unused",
    GEMINI_API_KEY: "unused",
    GOOGLE_GEMINI_BASE_URL: modelUrl,
  };
}
