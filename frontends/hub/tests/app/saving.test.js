// An edit is merged once, whatever becomes of the answers to its saves.

import assert from "node:assert/strict";
import { test } from "node:test";

import { UNREACHABLE } from "../../app/js/state/retry.js";
import { saveOnce } from "../../app/js/state/saving.js";

/** An editor, and a machine that acts once on each key. A `fate` is what befalls the next write. */
function editing(base) {
  const [answers, made, fates] = [new Map(), [], []];
  let [progress, keys] = [{ base }, 0];
  const saver = {
    async write({ content, base, key }) {
      const fate = fates.shift();
      if (fate === "refused") throw 409;
      if (fate === "unsent") throw UNREACHABLE;
      if (!answers.has(key)) answers.set(key, { version: `v${made.push(`${base}+${content}`)}`, merged: false });
      if (fate === "unanswered") throw UNREACHABLE;
      return fate === "closed" ? new Promise(() => {}) : answers.get(key);
    },
    async recall({ key }) {
      if (fates.shift() === "unsent") throw UNREACHABLE;
      if (!answers.has(key)) throw 502;
      return answers.get(key);
    },
    keep: (kept) => (progress = JSON.parse(JSON.stringify(kept))),
    statusOf: (status) => status,
    newKey: () => `k${++keys}`,
  };
  const save = (content, ...next) => {
    fates.push(...next);
    return saveOnce(progress, content, saver);
  };
  return { made, save };
}

for (const base of ["v0", undefined]) {
  for (const [fate, writes] of [
    ["unanswered", [`${base}+a`, "v1+abc"]],
    ["unsent", [`${base}+abc`]],
  ]) {
    test(`what is typed after an ${fate} save of ${base ? "an old" : "a new"} file builds on it only if it was made`, async () => {
      const { made, save } = editing(base);
      await assert.rejects(save("a", fate));
      await assert.rejects(save("ab", "unsent"));
      await save("abc");
      assert.deepEqual(made, writes);
    });
  }
}

test("a save is in doubt if the app closes before its answer", async () => {
  const { made, save } = editing("v0");
  save("a", "closed");
  await save("ab");
  assert.deepEqual(made, ["v0+a", "v1+ab"]);
});

test("saving the same again writes nothing more", async () => {
  const { made, save } = editing("v0");
  await assert.rejects(save("a", "unanswered"));
  await save("a");
  assert.deepEqual(made, ["v0+a"]);
});

test("a refused save is not repeated, and does not hold up the next", async () => {
  const { made, save } = editing("v0");
  await assert.rejects(save("a", "refused"));
  await assert.rejects(save("ab", "unsent"));
  await save("abc", "refused");
  assert.deepEqual(made, ["v0+abc"]);
});
