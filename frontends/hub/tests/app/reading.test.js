// What the person reads before deciding: commands, diffs, warnings and addresses.

import assert from "node:assert/strict";
import { test } from "node:test";

import { grouped, trouble } from "../../app/js/state/attention.js";
import { enrolmentCode, pairingCode } from "../../app/js/state/codes.js";
import { hasHidden, reveal } from "../../app/js/state/hidden.js";
import { parsePatch } from "../../app/js/state/patch.js";
import { excerpt, slug } from "../../app/js/state/places.js";
import { href, parseRoute } from "../../app/js/state/routes.js";
import { withinProject } from "../../app/js/state/wording.js";

test("each invisible, blank or direction-changing character is named", () => {
  for (const code of "0000 0008 000D 001B 0085 00A0 00AD 061C 200B 200F 2028 202E 2066 2800 3164 D800 FE0F FEFF E0041".split(
    " ",
  )) {
    const runs = reveal(`rm${String.fromCodePoint(parseInt(code, 16))} x`);
    assert.deepEqual(
      runs.map(({ hidden, text }) => (hidden ? `[${text}]` : text)),
      ["rm", `[U+${code}]`, " x"],
    );
  }
});

test("ordinary text in any script is left alone", () => {
  assert.equal(hasHidden("echo 'é 日本語 שלום 🙂'\n\tls"), false);
});

const lines = (...rows) =>
  parsePatch(`${rows.join("\n")}\n`).map(({ kind, number, text }) => [kind, number, text].join("|"));

test("a diff's lines are numbered on their own side", () => {
  assert.deepEqual(
    lines("diff --git a/x b/x", "--- a/x", "+++ b/x", "@@ -7,2 +9,2 @@", " same", "-old", "+new", "\\ No newline"),
    ["file||x", "hunk||@@ -7,2 +9,2 @@", "context|9|same", "removed|8|old", "added|10|new", "note||\\ No newline"],
  );
});

test("changed lines that look like a header are still shown", () => {
  assert.deepEqual(lines("@@ -1 +1 @@", "--- a", "+++ b").slice(1), ["removed|1|-- a", "added|1|++ b"]);
});

test("a change past its hunk's count, or of a file's mode, is still shown", () => {
  assert.deepEqual(lines("new mode 100755", "@@ -0,0 +1 @@", "+a", "+b"), [
    "note||new mode 100755",
    "hunk||@@ -0,0 +1 @@",
    "added|1|a",
    "added|2|b",
  ]);
});

test("a deleted file is named by its old path", () => {
  assert.deepEqual(lines("--- a/gone", "+++ /dev/null"), ["file||gone"]);
});

test("only a path inside the project is shortened", () => {
  assert.equal(withinProject("/code/api/src/a.rs", "/code/api"), "src/a.rs");
  assert.equal(withinProject("C:\\api\\a.rs", "C:\\api"), "a.rs");
  for (const text of ["/code/api2/a.rs", "rm /code/api/a.rs"]) assert.equal(withinProject(text, "/code/api"), text);
});

test("sessions that wait on the person come first, however old", () => {
  const sessions = ["busy", "idle", "busy", "failed", "idle"].map((status, updated) => ({
    id: `s${updated}`,
    status,
    updated,
  }));
  const groups = grouped({ sessions, requests: [{ session: "s0" }] }, ["s1"]);
  assert.deepEqual(
    groups.map((group) => `${group.name}: ${group.sessions.map(({ id }) => id)}`),
    ["Needs you: s1,s0", "Working: s2", "Recent: s4,s3"],
  );
});

test("the banner names the nearest broken link, and the worst machine", () => {
  const machine = (name, online, state, problem) => ({ name, online, health: { state, problem } });
  const machines = [
    machine("a", true, "healthy"),
    machine("b", false, "down"),
    machine("c", true, "down", "not installed"),
  ];
  assert.equal(trouble("live", machines.slice(0, 1)), null);
  assert.equal(trouble("live", machines.slice(0, 2)).text, "b is offline");
  assert.match(trouble("live", machines).text, /^The agent on c is down: not installed \(and 1 more/);
  assert.match(trouble("lost", machines).text, /hub/);
  assert.match(trouble("offline", machines).text, /phone/);
});

test("the hub's links open their screens", () => {
  assert.deepEqual(parseRoute("#/enrol/K7QM-2XWD"), { name: "enrol", code: "K7QM-2XWD" });
  assert.deepEqual(parseRoute("#/pair/012345"), { name: "pair", code: "012345" });
  assert.deepEqual(parseRoute("#/sessions/abc"), { name: "chat", session: "abc" });
});

test("any file name survives in an address", () => {
  const route = { name: "folder", place: { machine: "m", stash: "a/b", path: "x y/#1?&q=%2F+é.md" }, query: "a&b" };
  assert.deepEqual(parseRoute(href(route)), route);
});

test("a broken address is the list of sessions", () => {
  for (const hash of ["", "#", "#/nowhere", "#/sessions/%E0%A4"])
    assert.deepEqual(parseRoute(hash), { name: "sessions" });
});

test("a code is taken from a pasted link or line, whatever digits its host has", () => {
  for (const text of ["012 345", "Code: 012345", "Link: https://hub7.example:8443/#/pair/012345\n"])
    assert.equal(pairingCode(text), "012345");
  for (const text of ["K7QM-2XWD", "Code: K7QM-2XWD", "https://hub.example/#/enrol/K7QM-2XWD "])
    assert.equal(enrolmentCode(text), "K7QM-2XWD");
});

test("a heading is found by a wikilink's words and by a web page's anchor", () => {
  for (const text of ["what's new in café 2.0", "whats-new-in-cafe\u0301-20"])
    assert.equal(slug(text), slug("What’s new in Café 2.0?"));
});

test("a passage is shown from near the first word that was searched for", () => {
  const [lead, ...rest] = excerpt(`${"a ".repeat(50)}\nBake (the) CAKES`, "a cakes (");
  assert.deepEqual([lead.length, lead[0], ...rest], [25, "…", "CAKES", ""]);
});
