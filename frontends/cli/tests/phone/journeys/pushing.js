// Ship publishes only what was reviewed, and its outcome is never lost.

import assert from "node:assert/strict";
import { chmodSync, rmSync, symlinkSync } from "node:fs";

import { overHttps, overSsh } from "../remotes.js";
import { folder, journey, machine, model, phone } from "../world.js";

const assertPushed = () =>
  assert.equal(
    machine.git("--git-dir", "../origin.git", "rev-parse", "main"),
    machine.git("rev-parse", "HEAD"),
  );

/** A hook that ends once the test removes the file `wait`. */
function slowHook(path, then = "") {
  machine.write("../wait", "");
  machine.write(
    path,
    `#!/bin/sh\nwhile [ -e '${folder}/wait' ]; do sleep 0.1; done\n${then}\n`,
    0o755,
  );
  return () => rmSync(machine.path("../wait"));
}

let changes;

async function review() {
  await phone.openTab("Sessions");
  await phone.page.goto(changes);
}

async function ship(message, { push = false } = {}) {
  await phone.type("Commit message", message);
  if (push) await phone.tap("switch", /^Push to origin/);
  await phone.tap("button", "Ship");
}

journey(
  "the review has the commits that a push would send, with renames, modes and links",
  async () => {
    model.script("Get ready", ["Ready."]);
    changes = `${await phone.begin("Get ready")}/changes`;
    await phone.shows("Idle", ["You: Get ready", "Agent: Ready."]);
    const lines = Array.from({ length: 20 }, (_, line) => `${line}\n`).join("");
    for (const name of ["old.txt", "run", "link"]) machine.write(name, name + lines);
    machine.write("logo.bin", Buffer.alloc(2000));
    machine.commitAll();
    machine.git("push");
    machine.write("token.txt", "hunter2\n");
    machine.commitAll();
    for (const name of ["old.txt", "link", "logo.bin"]) rmSync(machine.path(name));
    machine.write("new.txt", `old.txt${lines}end\n`);
    chmodSync(machine.path("run"), 0o755);
    symlinkSync("README.md", machine.path("link"));
    machine.git("init", "vendor");

    await review();
    await phone.sees("region", /^Commit /, "token.txt", "hunter2");
    await phone.sees("group", "new.txt", "old.txt → new.txt", "renamed", "+1");
    await phone.sees("group", "run", "now executable");
    await phone.sees("group", "link", "now a symbolic link");
    await phone.sees("group", "logo.bin", "2 kB", "It is deleted");
    await phone.sees("note", undefined, "vendor is a git repository of its own");
    await phone.sees("switch", "Push to origin, with the 1 commit before it");
  },
);

journey("a hook is seen to run, and a lost answer does not lose the outcome", async () => {
  const finish = slowHook(".git/hooks/pre-commit");
  await phone.losingAnswers("**/ship", async () => {
    await ship("Tidy", { push: true });
    await phone.sees("status", undefined, "Running the pre-commit hook");
    finish();
    await phone.sees("heading", "Shipped");
  });
  assertPushed();
  assert.equal(machine.git("ls-files", "vendor"), "");
  rmSync(machine.path(".git/hooks/pre-commit"));
});

journey(
  "a push that is rejected after the app has closed is shown until it is pushed",
  async () => {
    const finish = slowHook(
      "../origin.git/hooks/pre-receive",
      "echo Frozen for the release; exit 1",
    );
    machine.write("late.txt", "late\n");
    await review();
    await ship("Too late", { push: true });
    await phone.sees("status", undefined, "Pushing to origin");
    await phone.pocket();
    finish();
    await phone.openTab("Sessions");
    await phone
      .find("region", "Needs you")
      .getByRole("link", { name: /A commit was not pushed/ })
      .tap();
    await phone.tap("link", "A commit was not pushed");
    await phone.sees(
      "alert",
      undefined,
      "Committed, but not pushed",
      "push again",
      "Frozen for the release",
    );
    await phone.sees("heading", "1 commit not pushed to origin");
    assert.equal(
      await phone.page.evaluate(() =>
        Object.keys(localStorage).some((key) => key.includes("commit/")),
      ),
      false,
    );

    rmSync(machine.path("../origin.git/hooks/pre-receive"));
    await phone.tap("button", "Push 1 commit");
    await phone.sees("heading", "Shipped");
    assertPushed();
  },
);

for (const [name, serve] of Object.entries({ SSH: overSsh, HTTPS: overHttps })) {
  journey(`a push over ${name} says that it needs credentials, and goes with them`, async () => {
    const remote = await serve(folder);
    try {
      machine.git("remote", "set-url", "origin", remote.url);
      machine.git("config", ...remote.reaching);
      machine.write(`${name}.txt`, "");
      await review();
      await ship(name, { push: true });
      await phone.sees("alert", undefined, "Git could not sign in by itself");
      machine.git("config", ...remote.signingIn);
      await phone.tap("button", "Push 1 commit");
      await phone.sees("heading", "Shipped");
      assertPushed();
    } finally {
      remote.close();
    }
  });
}

journey("what stands in the way of shipping is said before any tap", async () => {
  machine.git("switch", "--detach");
  machine.write("adrift.txt", "");
  await review();
  await phone.sees("alert", undefined, "not on a branch");
  await phone.seesNo("button", "Ship");
  machine.git("switch", "main");
});
