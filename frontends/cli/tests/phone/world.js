// Everything that the journeys share, and what must hold after each of them.

import assert from "node:assert/strict";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";

import { Hub } from "./hub.js";
import { Machine } from "./machine.js";
import { Model } from "./model.js";
import { versions } from "./opencode.js";
import { Phone } from "./phone.js";
import { PushService } from "./push.js";

export const major = process.argv[2];
assert(["1", "2", "agents"].includes(major), "name a major version of OpenCode, or `agents`");
const version = versions[major];
export const folder = realpathSync(mkdtempSync(join(tmpdir(), "stash-phone-")));
process.on("exit", () => rmSync(folder, { recursive: true, force: true, maxRetries: 10 }));

export const tools = version?.tools;
export const model = await Model.start();
export const push = await PushService.start();
export const hub = new Hub(folder, push.url);
export const machine = new Machine(folder, version, model.url);
export const anotherPhone = (name) => Phone.start(join(folder, name), hub.url);
export const phone = await anotherPhone("phone");
/** Journeys add each credential that they come to know. */
export const secrets = new Set(push.secrets);

function assertNoLeak() {
  const passwords = [...machine.secrets].map((password) => btoa(`opencode:${password}`));
  for (const { stash } of [hub, machine]) {
    const lines = stash.log().split("\n");
    for (const secret of [...secrets, ...machine.secrets, ...passwords]) {
      assert.deepEqual(
        lines.filter((line) => line.includes(secret)),
        [],
        "a credential was logged",
      );
    }
  }
}

async function describe() {
  const tail = ({ stash }) => stash.log().trim().split("\n").slice(-20).join("\n");
  const screen = await phone.page.locator("body").ariaSnapshot();
  return `The screen:\n${screen}\nThe hub:\n${tail(hub)}\nThe machine:\n${tail(machine)}`;
}

let failed = false;

/** A test that goes on from where the last one ended, and so is skipped once one has failed. */
export function journey(name, steps) {
  test(name, async (context) => {
    if (failed) return context.skip("an earlier journey failed");
    try {
      await steps();
      assert.deepEqual(phone.faults, []);
      assert.deepEqual(push.refused, []);
      assertNoLeak();
    } catch (error) {
      failed = true;
      context.diagnostic(await describe());
      throw error;
    }
  });
}

/** Whatever else still runs is ended by `isolated`. */
export async function close() {
  model.close();
  push.close();
  await Promise.all([phone.close(), hub.stash.close(), machine.stash.close()]);
  await machine.stop();
}
