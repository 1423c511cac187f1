// Claude Code, Codex and Gemini CLI, each from its first request to a turn after a restart.

import assert from "node:assert/strict";

import { agents } from "../agents.js";
import { Gate } from "../model.js";
import { eventually } from "../waiting.js";
import { journey, machine, model, phone } from "../world.js";

/** Waits for the session's status, and for its last line to be this. */
async function ends(status, line) {
  await eventually(async () => {
    assert.equal((await phone.lines()).at(-1), line);
    assert.equal(await phone.find("status", "Session status").textContent(), status);
  });
}

await machine.stash.run(["create", "notes"]);

for (const [id, { name, asking, shell, edit, stash }] of Object.entries(agents)) {
  const [file, say] = [`${id}.txt`, (verb) => `${verb}, ${name}`];

  journey(`${name} asks first, and a denied edit leaves the file untouched`, async () => {
    machine.write(file, "tea 3\n");
    machine.commitAll();
    machine.git("push");
    model.script(say("Double it"), ...edit(machine.path(file), "tea 3", "tea 6"));
    model.script(say("Too much"), ...edit(machine.path(file), "tea 3", "tea 4"), ["Raised."]);
    await phone.begin(say("Double it"), name);
    await phone.sees("group", "Settings", new RegExp(`Mode: ${asking}`, "i"), "Model: ");
    await phone.isAsked(file, "tea 3", "tea 6", "Always allow: ");
    await phone.deny("tea 6", say("Too much"));
    await phone.isAsked("tea 4");
    assert.equal(machine.read(file), "tea 3\n");
  });

  journey(`${name} makes an edit that is allowed, which is then reviewed and shipped`, async () => {
    await phone.allow("tea 4");
    await ends("Idle", "Agent: Raised.");
    const edited = phone.find("group", "Tool: edit").last();
    await edited.tap();
    await edited.getByRole("insertion").getByText("tea 4").waitFor();
    await phone.tap("link", "Review changes");
    await phone.sees("group", file, "tea 3", "tea 4");
    await phone.type("Commit message", "Charge more");
    await phone.tap("switch", "Push to origin");
    await phone.tap("button", "Ship");
    await phone.sees("heading", "Shipped");
    assert.equal(machine.git("--git-dir", "../origin.git", "show", `main:${file}`), "tea 4");
    await phone.tap("button", "Done");
  });

  journey(`${name} streams, stops, and takes a queued prompt that writes to a stash`, async () => {
    model.script(say("Ramble"), ["Once upon", " a time", new Gate()]);
    const note = { path: `notes:${id}.md`, content: "Noted\n" };
    model.script(say("Take a note"), [stash("stash_write", note)], ["Noted."]);
    await phone.send(say("Ramble"));
    await ends("Working", "Agent: Once upon a time");
    await phone.send(say("Take a note"));
    await ends("Working", `Queued message: ${say("Take a note")}`);
    await phone.tap("button", "Stop");
    await phone.tap("button", "Send now");
    await phone.allow(note.path);
    await ends("Idle", "Agent: Noted.");
    assert.equal(await machine.stash.run(["cat", note.path]), note.content);
  });

  journey(`${name} goes on after a restart with its history, and asks again`, async () => {
    const before = await phone.lines();
    await machine.killDaemon();
    await phone.page.reload();
    await phone.shows("Idle", before);

    await machine.startDaemon();
    model.script(say("Go on"), [shell(`touch ${id}.again`)], ["Went on."]);
    await phone.send(say("Go on"));
    await phone.isAsked(`touch ${id}.again`);
    assert.equal(machine.read(`${id}.again`), undefined);
    await phone.allow();
    await phone.shows("Idle", [...before, `You: ${say("Go on")}`, "Tool: done", "Agent: Went on."]);

    assert.equal(machine.read(`${id}.again`), "");
    assert.match(model.heard("user").join(), /Double it/);
  });

  journey(`${name} has its model and its mode changed from the phone`, async () => {
    for (const setting of ["Model", "Mode"]) {
      await phone.tap("button", new RegExp(`^${setting}: `));
      const other = phone.find("dialog", setting).getByRole("radio", { checked: false }).last();
      const chosen = await other.getAttribute("aria-label");
      await other.tap();
      await phone.sees("button", `${setting}: ${chosen}`);
    }
  });
}

journey("a new session remembers the last agent", async () => {
  await phone.openTab("Sessions");
  await phone.tap("button", "New session");
  assert(await phone.find("radio", agents.gemini.name).isChecked());
  await phone.tap("button", "Cancel");
});

journey(
  "sessions that only the agents know of are listed, and read when they are opened",
  async () => {
    await machine.stop();
    machine.stash.remove(".remote/agents");
    await machine.startDaemon();
    for (const { name } of [agents.claude, agents.codex]) {
      await phone.openTab("Sessions");
      await phone.tap("link", new RegExp(`${name} · shop`));
      await ends("Idle", "Agent: Went on.");
    }
  },
);
