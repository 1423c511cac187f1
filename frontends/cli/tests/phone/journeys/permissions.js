// The link makes OpenCode ask, and never lets it do more than the user's own settings do.

import assert from "node:assert/strict";

import { journey, machine, major, model, phone, tools } from "../world.js";

/** Opens a session that was begun at the desk with one of OpenCode's agents, and sends a prompt. */
async function replyTo(agent, prompt) {
  const [title, directory] = [`As ${agent}`, machine.project];
  if (major === "1") await machine.askOpenCode(`/session?directory=${directory}`, { title, agent });
  else await machine.askOpenCode("/api/session", { title, agent, location: { directory } });
  await phone.openTab("Sessions");
  await phone.tap("link", new RegExp(title));
  await phone.send(prompt);
}

journey("a command that the settings deny is not offered", async () => {
  model.script("Destroy it", [tools.shell("shred -u README.md")], ["I may not."]);
  await phone.begin("Destroy it");
  await phone.shows("Idle", ["You: Destroy it", "Tool: failed", "Agent: I may not."]);
  assert.equal(machine.read("README.md"), "# Shop\n");
});

journey("an agent whose own rules allow everything asks all the same", async () => {
  model.script("Be bold", [tools.shell("touch bold")]);
  await replyTo("bold", "Be bold");
  await phone.deny("touch bold");
  await phone.shows("Stopped", ["You: Be bold", "Tool: failed"]);
  assert.equal(machine.read("bold"), undefined);
});

journey("a reply from the phone leaves Plan as it is, with its ban on edits", async () => {
  model.script("Just plan", [tools.edit(machine.path("README.md"), "Shop", "Plan")], ["Planned."]);
  await replyTo("plan", "Just plan");
  await phone.shows("Idle", ["You: Just plan", "Tool: failed", "Agent: Planned."]);
  await phone.sees("group", "Settings", "Mode: plan");
  assert.equal(machine.read("README.md"), "# Shop\n");
});
