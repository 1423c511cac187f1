// One file in a stash, shared by the agent, the phone and the command line.

import assert from "node:assert/strict";

import { journey, machine, model, phone, tools } from "../world.js";

const path = "notes:plans/launch.md";
const plan = "# Launch\n\nOpen on Monday.\n\nBake the cakes.\n";

journey("the phone reads what the agent wrote to a stash", async () => {
  await machine.stash.run(["create", "notes"]);
  model.script("Write a plan", [tools.stash("stash_write", { path, content: plan })], ["Written."]);
  await phone.begin("Write a plan");
  await phone.shows("Idle", ["You: Write a plan", "Tool: done", "Agent: Written."]);
  await phone.openTab("Stashes");
  for (const name of ["notes", "plans", "launch.md"]) await phone.tap("link", name);
  await phone.sees("article", "File contents", "Open on Monday.");
  await phone.sees("heading", "Launch");
});

journey("the phone's edit merges with one made meanwhile, and the agent reads both", async () => {
  await phone.tap("link", "Edit");
  await phone.type("Contents", plan.replace("Monday", "Friday"));
  await machine.stash.run(["write", path, "--append"], "Sweep the floor.\n");
  await phone.tap("button", "Save");
  await phone.sees("article", "File contents", "Open on Friday.", "Sweep the floor.");
  const merged = `${plan.replace("Monday", "Friday")}Sweep the floor.\n`;
  assert.equal(await machine.stash.run(["cat", path]), merged);

  model.script("Read the plan", [tools.stash("stash_read", { path })], ["Read."]);
  await phone.begin("Read the plan");
  await phone.shows("Idle", ["You: Read the plan", "Tool: done", "Agent: Read."]);
  assert.match(model.heard("tool").join(), /Open on Friday.*Sweep the floor/s);
});

journey("a search leads to the file", async () => {
  await phone.openTab("Stashes");
  await phone.tap("link", "notes");
  await phone.find("searchbox", "Search this stash").fill("CAKES");
  await phone.tap("link", /plans\/launch\.md › Launch/);
  await phone.sees("article", "File contents", "Bake the cakes.");
});
