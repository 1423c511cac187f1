// What the person is told of a conflict, before and after deciding.

import assert from "node:assert/strict";
import { test } from "node:test";

import { absence, consequence, savedNotice, standing } from "../../app/js/state/conflicts.js";
import { href, parseRoute } from "../../app/js/state/routes.js";

const sides = [{ current: true }, { current: false }];
const [overlap, copy, revived] = ["overlap", "copy", "revived"].map((kind) => ({ kind, path: "a.md", sides }));

test("a save that is not wholly in the file is never called saved", () => {
  const notice = savedNotice("a.json", { merged: true, conflict_count: 1, overruled: true });
  assert.match(notice, /not in a\.json/);
  assert.doesNotMatch(notice, /saved/i);
});

test("a save counts the file's conflicts, if the machine reports any", () => {
  assert.match(savedNotice("a.md", { merged: true, conflict_count: 2 }), /^Saved.* has 2 conflicts/);
  assert.equal(savedNotice("a.md", { merged: true }), "Saved, and merged with changes made meanwhile");
  assert.equal(savedNotice("a.md", { merged: false }), "Saved");
});

test("each side says where it is", () => {
  const standings = (conflict) => conflict.sides.map((side) => standing(conflict, side));
  assert.deepEqual(standings(overlap), ["In the file", "Not in the file"]);
  assert.deepEqual(standings(copy), ["Kept the name", "In the copy"]);
  assert.deepEqual(standings({ ...copy, sides: [sides[0]] }), ["In the copy"]);
});

test("a file that is not text is not taken for a deletion", () => {
  assert.equal(absence(overlap, sides[1]), "Removed this passage");
  assert.equal(absence(revived, sides[1]), "Deleted the file");
  assert.match(absence(revived, sides[0]), /cannot be shown/);
  assert.match(absence(copy, sides[1]), /cannot be shown/);
});

test("a choice that deletes or replaces a file says so first", () => {
  assert.equal(consequence(copy, 1), "a.md is deleted.");
  assert.match(consequence(copy, 2), /^a\.md replaces/);
  assert.equal(consequence(revived, 1), "a.md stays.");
  assert.equal(consequence(revived, 2), "a.md is deleted.");
  assert.equal(consequence(copy, "current"), "No file changes.");
  assert.equal(consequence({ ...copy, sides: [sides[0]] }, 1), "No file changes.");
});

test("the list of conflicts has an address", () => {
  const route = { name: "conflicts", place: { machine: "m", stash: "notes", path: "" }, query: "" };
  assert.deepEqual(parseRoute(href(route)), route);
});
