// What the person sends acts once and is not lost.

import assert from "node:assert/strict";
import { test } from "node:test";

import { choose, given, type, UNANSWERED } from "../../app/js/state/answers.js";
import { usesCrlf, withEndings } from "../../app/js/state/newlines.js";
import { Keys, reconnectDelay, retryDelay, UNREACHABLE } from "../../app/js/state/retry.js";
import { stillUnsent } from "../../app/js/state/transcript.js";

const said = (text, created, role = "user") => ({ id: `m${created}`, role, created, parts: [{ type: "text", text }] });
const prompt = (key, after) => ({ key, text: "yes", after });

test("a prompt is unsent until the person's own later message has its text", () => {
  const unsent = [prompt("a", 5)];
  assert.deepEqual(stillUnsent(unsent, [said("yes", 5), said("no", 6), said("yes", 7, "assistant")]), unsent);
  assert.deepEqual(stillUnsent(unsent, [said("yes\n", 6)]), []);
});

test("one message accounts for one of two equal prompts, however often it is looked at", () => {
  const messages = [said("yes", 6)];
  const rest = stillUnsent(stillUnsent([prompt("a", 5), prompt("b", 5)], messages), messages);
  assert.deepEqual(rest, [prompt("b", 6)]);
  assert.deepEqual(stillUnsent(rest, [...messages, said("yes", 7)]), []);
});

test("a prompt typed without a current transcript is not mistaken for an old message", () => {
  assert.equal(stillUnsent([prompt("a", null)], [said("yes", 1)]).length, 1);
});

test("a command keeps its key only while its outcome is in doubt", () => {
  const keyAfter = (status, command, now) => {
    const keys = new Keys();
    keys.failed("ship", "k", status, 0);
    return keys.take(command, now);
  };
  for (const status of [UNREACHABLE, 503, 504]) assert.equal(keyAfter(status, "ship", 1000), "k");
  for (const status of [400, 409, 502]) assert.equal(keyAfter(status, "ship", 1000), undefined);
  assert.equal(keyAfter(504, "abort", 1000), undefined);
  assert.equal(keyAfter(504, "ship", 3_600_000), undefined);
});

test("retries end, a refusal has none, and reconnection never waits long", () => {
  assert.ok(retryDelay(UNREACHABLE, 1) > 0);
  assert.equal(retryDelay(UNREACHABLE, 4), undefined);
  assert.equal(retryDelay(409, 1), undefined);
  assert.ok(reconnectDelay(0, 0) < reconnectDelay(3, 0));
  assert.equal(reconnectDelay(5000, 1), 10_000);
});

const options = [{ label: "Red" }, { label: "Blue" }];

test("a single answer is the last thing chosen or typed", () => {
  const question = { options, multiple: false };
  const typed = type(question, choose(question, UNANSWERED, "Red"), " Green ");
  assert.deepEqual(given(question, type(question, UNANSWERED, " ")), []);
  assert.deepEqual(given(question, typed), ["Green"]);
  assert.deepEqual(given(question, choose(question, typed, "Blue")), ["Blue"]);
});

test("several answers come in the question's order, then one's own words", () => {
  const question = { options, multiple: true };
  const all = type(question, choose(question, choose(question, UNANSWERED, "Blue"), "Red"), "Green");
  assert.deepEqual(given(question, all), ["Red", "Blue", "Green"]);
  assert.deepEqual(given(question, choose(question, all, "Red")), ["Blue", "Green"]);
});

test("a file keeps its line endings through the editor", () => {
  for (const text of ["", "a", "a\nb\n", "a\r\nb\r\n"])
    assert.equal(withEndings(withEndings(text, false), usesCrlf(text)), text);
});
