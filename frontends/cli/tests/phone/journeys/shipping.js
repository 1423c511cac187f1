// Reviewing the working tree, and committing exactly what was reviewed.

import assert from "node:assert/strict";

import { journey, machine, model, phone, tools } from "../world.js";

journey("an allowed edit appears in the diff", async () => {
  machine.write("prices.txt", "tea 3\ncake 5\n");
  machine.commitAll();
  model.script(
    "Raise a price",
    [tools.edit(machine.path("prices.txt"), "tea 3", "tea 4")],
    ["Raised."],
  );
  await phone.begin("Raise a price");
  await phone.allow("prices.txt", "tea 3", "tea 4");
  await phone.shows("Idle", ["You: Raise a price", "Tool: done", "Agent: Raised."]);
  await phone.tap("link", "Review changes");
  await phone.sees("group", "prices.txt", "tea 3", "tea 4");
});

journey("shipping is refused once the tree has changed", async () => {
  const head = machine.git("rev-parse", "HEAD");
  machine.write("hours.txt", "nine to five\n");
  await phone.type("Commit message", "Charge more for tea");
  await phone.tap("button", "Ship");
  await phone.sees("alert", undefined, "The tree has changed");
  assert.equal(machine.git("rev-parse", "HEAD"), head);
  assert.equal(machine.git("diff", "--cached"), "");
});

journey("shipping commits and pushes what was reviewed", async () => {
  await phone.tap("button", "Review again");
  await phone.sees("group", "hours.txt", "nine to five");
  await phone.tap("switch", /^Push to origin/);
  await phone.tap("button", "Ship");
  await phone.sees("heading", "Shipped");

  const head = machine.git("rev-parse", "HEAD");
  await phone.sees("main", undefined, head.slice(0, 7));
  const commit = machine.git("show", "--name-status", "--format=%an: %s");
  assert.equal(commit, "Ada: Charge more for tea\n\nA\thours.txt\nM\tprices.txt");
  assert.equal(machine.git("show", "HEAD:prices.txt"), "tea 4\ncake 5");
  assert.equal(machine.git("status", "--porcelain"), "");
  assert.equal(machine.git("--git-dir", "../origin.git", "rev-parse", "main"), head);

  await phone.tap("button", "Done");
  await phone.tap("link", "Review changes");
  await phone.sees("heading", "No changes");
});
