// What the hub has kept once the machine is gone, and the end of each credential.

import assert from "node:assert/strict";

import { eventually } from "../waiting.js";
import { anotherPhone, hub, journey, machine, phone, secrets } from "../world.js";

journey("a new phone reads every session as the first saw it, until it is revoked", async () => {
  await machine.stash.run(["stop"]);
  await hub.stop();
  await hub.start();
  const { code } = await hub.ask("invite");
  const spare = await anotherPhone("spare");
  try {
    await spare.page.goto("/");
    await spare.type("Enrolment code", code.toLowerCase());
    await spare.type("Name of this phone", "Spare");
    await spare.tap("button", "Enrol");
    await spare.sees("status", "Connection", "is offline");
    secrets.add(code).add(await spare.token());

    // A subagent's session is not among them.
    const sessions = spare.find("region", "Recent").getByRole("link");
    await eventually(async () => assert.equal(await sessions.count(), phone.transcripts.size));
    for (const [url, { status, lines }] of phone.transcripts) {
      await spare.page.goto(url);
      await spare.shows(status, lines);
    }

    const { devices } = await hub.ask("devices");
    const { id } = devices.find(({ name }) => name === "Spare");
    await hub.stash.run(["hub", "revoke", id]);
    await spare.sees("textbox", "Enrolment code");
    assert.deepEqual(spare.faults, []);
  } finally {
    await spare.close();
  }
});

journey("a machine that the phone unpairs is refused", async () => {
  await machine.startDaemon();
  await phone.openTab("Settings");
  await phone.tap("button", /^Unpair ./);
  await phone.tap("button", "Unpair");
  await phone.seesNo("button", /^Unpair ./);
  await eventually(async () => assert.equal((await machine.status()).link.state, "refused"));
});
