// From nothing to an installable app that reaches a machine.

import assert from "node:assert/strict";

import { eventually } from "../waiting.js";
import { hub, journey, machine, major, phone, secrets } from "../world.js";

journey(
  "a phone enrols with the link that a new hub prints, though the first answer is lost",
  async () => {
    await hub.start();
    const link = await hub.enrolmentLink();
    await phone.page.goto(link);
    await phone.losingAnswers("**/enrol", async () => {
      await phone.tap("button", "Enrol");
      await phone.sees("alert", undefined, "Cannot reach the hub");
    });
    await phone.tap("button", "Enrol");
    await phone.sees("heading", "Sessions");
    assert.equal((await hub.ask("devices")).devices.length, 1);
    secrets.add(link.split("/").at(-1)).add(await phone.token());
  },
);

journey("a machine pairs with the link that it shows, pasted as a code", async () => {
  const pairing = machine.stash.start(["remote", "pair", hub.url, "--project", machine.project]);
  const link = await pairing.prints(/(?<=^Link: )\S+(?=\n)/m);
  await phone.tap("link", "Pair a machine");
  await phone.type("Pairing code", link);
  await phone.tap("button", "Pair");
  await phone.sees("heading", "Sessions");
  await pairing.succeeds();
  await machine.ready();
  secrets.add(machine.key());
  // These are the logs that are searched for credentials.
  for (const { stash } of [hub, machine])
    await eventually(() => assert.match(stash.log(), /connected/));
  await phone.openTab("Settings");
  await phone.reads(
    major === "agents"
      ? /Online · Claude Code \d.* · Codex \d.* · Gemini CLI \d/
      : `Online · OpenCode ${major}.`,
  );
});

journey("Chromium would install the app", async () => {
  await phone.page.waitForFunction(() => navigator.serviceWorker.controller);
  const devtools = await phone.devtools();
  const { installabilityErrors } = await devtools.send("Page.getInstallabilityErrors");
  assert.deepEqual(installabilityErrors, []);
});
