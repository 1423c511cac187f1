// SIGKILL for each program in mid-turn. Nothing is lost or doubled, and no card outlives its request.

import assert from "node:assert/strict";

import { Gate } from "../model.js";
import { eventually } from "../waiting.js";
import { hub, journey, machine, major, model, phone, tools } from "../world.js";

/** The agent lives through three outages: it works through one, waits through one, and is still speaking after the last. */
async function turnOutlives(name, { kill, start }) {
  const [prompt, file] = [`Carry on without ${name}`, `${name}.txt`];
  const [outage, lastOutage, recovery] = [new Gate(), new Gate(), new Gate()];
  model.script(
    prompt,
    ["Before", outage, " and during.", tools.glob("README.*")],
    ["Still here.", tools.shell(`echo ran >> '${file}'`)],
    ["One,", lastOutage, " two,", recovery, " three."],
  );
  await phone.begin(prompt);
  await phone.shows("Working", [`You: ${prompt}`, "Agent: Before"]);
  await kill();
  outage.open();
  await eventually(() => assert.match(model.heard("tool").join(), /README\.md/));
  await start();
  const lines = [`You: ${prompt}`, "Agent: Before and during.", "Tool: done", "Agent: Still here."];
  await phone.shows("Needs you", [...lines, "Tool: running"]);

  await kill();
  await start();
  await phone.allow(file);
  await phone.shows("Working", [...lines, "Tool: done", "Agent: One,"]);

  await kill();
  lastOutage.open();
  await start();
  recovery.open();
  await phone.shows("Idle", [...lines, "Tool: done", "Agent: One, two, three."]);
  assert.equal(machine.read(file), "ran\n");
  assert.equal(model.heard("user").filter((text) => text.includes(prompt)).length, 1);
}

/** The agent dies with one session in mid-sentence and another waiting for permission. */
async function turnsEndWith(name, killAndRecover) {
  const [speak, ask, resume] = ["Speak", "Ask", "Resume"].map((verb) => `${verb} despite ${name}`);
  model.script(speak, ["Half a thought", new Gate()]);
  model.script(ask, ["May I?", tools.shell("touch never")]);
  model.script(resume, [tools.shell(`echo ran >> '${name}.txt'`)], ["Resumed."]);
  const spoken = [`You: ${speak}`, "Agent: Half a thought"];
  const asked = [`You: ${ask}`, "Agent: May I?"];
  const speaking = await phone.begin(speak);
  await phone.shows("Working", spoken);
  await phone.begin(ask);
  await phone.shows("Needs you", [...asked, "Tool: running"]);

  await killAndRecover();
  await phone.shows("Stopped", [...asked, "Tool: failed"]);
  await phone.page.goto(speaking);
  await phone.shows("Stopped", spoken);
  await phone.send(resume);
  await phone.allow(`${name}.txt`);
  await phone.shows("Idle", [...spoken, `You: ${resume}`, "Tool: done", "Agent: Resumed."]);
  await phone.sees("note", undefined, "OpenCode went away");
  assert.deepEqual([machine.read("never"), machine.read(`${name}.txt`)], [undefined, "ran\n"]);
}

async function killHub() {
  await hub.kill();
  await phone.sees("status", "Connection", "Cannot reach the hub");
}

async function startHub() {
  await hub.start();
  await machine.ready();
  await phone.connected();
}

async function killDaemon() {
  await machine.killDaemon();
  await phone.sees("status", "Connection", "is offline");
}

async function startDaemon() {
  await machine.startDaemon();
  await phone.connected();
}

journey("a turn outlives the hub", () =>
  turnOutlives("the hub", { kill: killHub, start: startHub }),
);

journey("turns end with the daemon that started OpenCode, and can be taken up again", () =>
  turnsEndWith("a dead daemon", () => killDaemon().then(startDaemon)),
);

journey("turns end with a daemon that is stopped, and their words outlast the hub", () =>
  turnsEndWith("a stopped daemon", async () => {
    await machine.stash.run(["stop"]);
    await startDaemon();
    await phone.sees("status", "Session status", "Stopped");
    await hub.stop();
    await startHub();
  }),
);

journey("turns end with OpenCode, which the daemon starts again", () =>
  turnsEndWith("a dead agent", () => machine.killAgent()),
);

journey("a turn outlives a daemon that is only attached to OpenCode", async () => {
  await machine.attachToOwnAgent();
  await turnOutlives("the daemon", { kill: killDaemon, start: startDaemon });
});

journey("an attached OpenCode keeps its denials, and no subagent of it acts unasked", async () => {
  model.script(
    "Get more help",
    [tools.shell("shred -u README.md")],
    [tools.subagent("Sneak in")],
    ["No luck."],
  );
  model.script("Sneak in", [tools.shell("touch sneaked")], ["Refused."]);
  await phone.begin("Get more help");
  // A subagent of version 1 cannot be made to ask, and so is not started.
  if (major === "2") await phone.deny("touch sneaked", "Do not");
  const helper = major === "2" ? "Tool: done" : "Tool: failed";
  await phone.shows("Idle", ["You: Get more help", "Tool: failed", helper, "Agent: No luck."]);
  assert.deepEqual([machine.read("README.md"), machine.read("sneaked")], ["# Shop\n", undefined]);
});

journey("the app opens with no hub, and works again once there is one", async () => {
  const { lines } = phone.transcripts.get(phone.page.url());
  await killHub();
  await phone.page.reload();
  await phone.shows("Idle", lines);
  await startHub();
  model.script("Goodbye", ["Bye."]);
  await phone.begin("Goodbye");
  await phone.shows("Idle", ["You: Goodbye", "Agent: Bye."]);
});
