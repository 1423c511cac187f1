// Pairing that is cut short, machines with one name, and signing out with no hub.

import assert from "node:assert/strict";
import { hostname } from "node:os";
import { join } from "node:path";

import { Stash } from "../stash.js";
import { anotherPhone, folder, hub, journey, machine, phone } from "../world.js";

const laptop = new Stash(join(folder, "laptop"), { STASH_DAEMON__PORT: "0" });

async function offer() {
  const pairing = laptop.start(["remote", "pair", hub.url, "--project", machine.project]);
  await phone.page.goto(await pairing.prints(/(?<=^Link: )\S+(?=\n)/m));
  return pairing;
}

journey("a code is refused once its machine has stopped waiting", async () => {
  await (await offer()).kill("SIGINT");
  await phone.tap("button", "Pair");
  await phone.sees("alert", undefined, "expired; stash remote pair gives a new one");
});

journey("two machines with one host name differ, and can be renamed", async () => {
  const pairing = await offer();
  await phone.tap("button", "Pair");
  await pairing.succeeds();
  await phone.openTab("Settings");
  await phone.tap("button", `Rename ${hostname().slice(0, 60)} (2)`);
  await phone.type("Name", "Laptop");
  await phone.tap("button", "Rename");
  assert((await phone.find("button", "Unpair Laptop").boundingBox()).height >= 44);
  await laptop.run(["remote", "unpair"]);
  await laptop.run(["stop"]);
  await phone.seesNo("button", "Unpair Laptop");
});

journey(
  "a phone that cannot reach the hub is wiped all the same, and says how to revoke it",
  async () => {
    const { link } = await hub.ask("invite");
    const spare = await anotherPhone("borrowed");
    try {
      await spare.page.goto("/");
      await spare.type("Enrolment code", link);
      await spare.type("Name of this phone", "Borrowed");
      await spare.tap("button", "Enrol");
      await spare.tap("link", "Settings");
      await spare.losing("**/enrol", async () => {
        await spare.tap("button", "Sign out");
        await spare.find("dialog", "Sign out?").getByRole("button", { name: "Sign out" }).tap();
        const { id } = (await hub.ask("devices")).devices.find(({ name }) => name === "Borrowed");
        await spare.sees("alert", undefined, `stash hub revoke ${id}`);
      });
      assert.equal(await spare.page.evaluate(() => localStorage.token), undefined);
    } finally {
      await spare.close();
    }
  },
);
