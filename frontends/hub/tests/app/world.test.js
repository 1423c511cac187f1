// Events and snapshots, in whatever order they reach the phone, leave it with what the hub has.

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  advanced,
  cursorOf,
  EMPTY,
  greeted,
  listed,
  paged,
  pagedBack,
  visited,
  withCreated,
} from "../../app/js/state/world.js";

const session = (id, more) => ({ id, machine: "m", title: id, status: "idle", updated: 0, ...more });
const text = (words) => ({ type: "text", id: "t", text: words });
const message = (id, created, words = "") => ({ id, role: "assistant", created, parts: [text(words)] });
const request = (id, of = "s") => ({ id, session: of, type: "permission" });
const page = (seq, messages, more = false) => ({ cursor: `e.${seq}`, messages, more });
const listing = (seq, sessions, requests = []) => ({ cursor: `e.${seq}`, sessions, requests });
const numbered = (events) => events.map((event, index) => ({ ...event, seq: index + 1 }));
const after = (world, events) => events.reduce(advanced, world);
const ids = (items) => items.map(({ id }) => id);

const greeting = greeted(EMPTY, { cursor: "e.0", resumed: false });
const start = paged(listed(greeting, [{ id: "m" }], listing(0, [session("s")]), []), "s", page(0, []), []);

const TURN = numbered([
  { type: "session", session: session("s", { status: "busy" }) },
  { type: "message", session: "s", message: message("1", 1) },
  { type: "part", session: "s", message: "1", part: text("Hel") },
  { type: "request", request: request("r") },
  { type: "part", session: "s", message: "1", part: text("Hello") },
  { type: "request_closed", session: "s", request: "r" },
  { type: "message", session: "s", message: message("2", 2, "Done") },
  { type: "session", session: session("s") },
]);

const seen = ({ sessions, requests, chats }) => ({ sessions, requests, messages: chats.get("s").messages });

test("a turn's events build its transcript", () => {
  const world = after(start, TURN);
  assert.deepEqual(seen(world), {
    sessions: [session("s")],
    requests: [],
    messages: [message("1", 1, "Hello"), message("2", 2, "Done")],
  });
  assert.equal(cursorOf(world), "e.8");
});

test("a snapshot from any moment, arriving at any moment, neither loses an event nor goes back in time", () => {
  const hubAt = (seq) => seen(after(start, TURN.slice(0, seq)));
  for (let taken = 0; taken <= TURN.length; taken++) {
    for (let arrived = 0; arrived <= TURN.length; arrived++) {
      const { sessions, requests, messages } = hubAt(taken);
      const since = TURN.slice(0, arrived);
      let world = listed(after(greeting, since), [], listing(taken, sessions, requests), since);
      world = paged(world, "s", page(taken, messages), since);
      for (let seq = arrived; seq <= TURN.length; seq++) {
        world = after(world, TURN.slice(0, seq));
        assert.deepEqual(seen(world), hubAt(Math.max(seq, taken)), `taken ${taken}, arrived ${arrived}, at ${seq}`);
      }
    }
  }
});

test("a repeated event changes nothing, and a skipped one is noticed", () => {
  const world = after(start, TURN.slice(0, 5));
  assert.equal(advanced(world, TURN[2]), world);
  assert.equal(advanced(world, TURN[6]), null);
});

test("after the hub restarts, what was known stays on show until it is fetched again", () => {
  const before = paged(start, "s", page(50, [message("1", 1)]), []);
  assert.equal(greeted(before, { cursor: "e.0", resumed: true }), before);
  const world = greeted(before, { cursor: "f.0", resumed: false });
  assert.deepEqual([world.stale, world.chats.get("s").stale, cursorOf(world)], [true, true, "f.0"]);
  assert.deepEqual(seen(world), seen(before));
  assert.deepEqual(ids(seen(advanced(world, { ...TURN[6], seq: 1 })).messages), ["1", "2"]);
});

test("an answer from another run of the hub is ignored", () => {
  assert.equal(listed(start, [], { ...listing(0, []), cursor: "old.9" }, []), start);
  assert.equal(paged(start, "s", { ...page(0, []), cursor: "old.9" }, []), start);
});

test("a machine that came online during the fetch stays online", () => {
  const since = numbered([{ type: "machine", machine: { id: "m", online: true } }]);
  const world = listed(after(greeting, since), [{ id: "m", online: false }], listing(1, []), since);
  assert.deepEqual(world.machines, [{ id: "m", online: true }]);
});

test("an unpaired machine takes its sessions, requests and messages with it", () => {
  const events = numbered([
    { type: "session", session: session("other", { machine: "n" }) },
    { type: "request", request: request("r") },
    { type: "machine_gone", machine: "m" },
  ]);
  const { machines, sessions, requests, chats } = after(start, events);
  assert.deepEqual([machines, ids(sessions), requests, chats.size], [[], ["other"], [], 0]);
});

test("two machines may use the same id for a request", () => {
  const events = numbered([
    { type: "request", request: request("r", "a") },
    { type: "request", request: request("r", "b") },
    { type: "request_closed", session: "b", request: "r" },
  ]);
  assert.deepEqual(after(start, events).requests, [request("r", "a")]);
});

test("earlier messages join those held, with the changes made while they were fetched", () => {
  const since = numbered([{ type: "message", session: "s", message: message("1", 1, "new") }]);
  const world = after(paged(start, "s", page(0, [message("3", 3)], true), []), since);
  assert.deepEqual(ids(seen(world).messages), ["3"]);
  const whole = pagedBack(world, "s", page(0, [message("1", 1, "old"), message("2", 2), message("3", 3)]), since);
  assert.deepEqual(seen(whole).messages, [message("1", 1, "new"), message("2", 2), message("3", 3)]);
  assert.equal(whole.chats.get("s").more, false);
});

test("the answer to creating a session does not undo its events", () => {
  assert.equal(withCreated(after(start, TURN.slice(0, 1)), session("s")).sessions[0].status, "busy");
  assert.deepEqual(ids(withCreated(start, session("new")).sessions), ["new", "s"]);
});

test("only the chats opened most recently are kept", () => {
  let world = start;
  for (let n = 0; n < 30; n++) world = visited(paged(visited(world, `c${n}`), `c${n}`, page(0, []), []), "s");
  assert.deepEqual([world.chats.size, ...["s", "c29", "c0"].map((id) => world.chats.has(id))], [20, true, true, false]);
});
