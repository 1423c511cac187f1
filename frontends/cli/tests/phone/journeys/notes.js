// A vault reads as it does in an editor, follows its changes, and can be edited offline.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

import { eventually } from "../waiting.js";
import { hub, journey, machine, phone } from "../world.js";

const paragraphs = (name) => Array.from({ length: 60 }, (_, at) => `${name} ${at}.\n\n`).join("");
const HOME = `\ufeff---
tags: [shop, plans]
---
# Home

See [[Long#The middle|the middle]], [the list](lists/To%20buy.md) and [[Nowhere]].[^1]

![[logo.png]] Press <kbd>Enter</kbd>.

[^1]: Not written yet.
`;
const LONG = `# Long\n\n${paragraphs("Before")}## The middle\n\n${paragraphs("After")}`;

const write = (path, content, ...flags) =>
  machine.stash.run(["write", `vault:${path}`, ...flags], content);
const cat = (path) => machine.stash.run(["cat", `vault:${path}`]);
const article = (...texts) => phone.sees("article", "File contents", ...texts);

async function open(...names) {
  await phone.openTab("Stashes");
  for (const name of ["vault", ...names]) await phone.tap("link", name);
}

/** Waits for the text to be near the top of the screen, and returns how near. */
const isAtTop = (text) =>
  eventually(async () => {
    const { y } = await phone.page.getByText(text, { exact: true }).boundingBox();
    assert(y > 30 && y < 170, `${text} is at ${y}`);
    return Math.round(y);
  });

journey("front matter, images, footnotes and harmless HTML are shown as in an editor", async () => {
  await machine.stash.run(["create", "vault"]);
  await write("Home.md", HOME);
  await write("deep/Long.md", LONG);
  await write("lists/To buy.md", "- tea");
  await write(
    "files/logo.png",
    readFileSync(new URL("../../../../hub/app/icons/icon-192.png", import.meta.url)),
  );
  await open("Home.md");
  await phone.sees("row", "tags shop, plans");
  await phone.sees("heading", "Home");
  await article("Press Enter.", "Not written yet.");
  await eventually(async () =>
    assert.equal(await phone.find("img", "logo.png").evaluate((image) => image.naturalWidth), 192),
  );
  await phone.seesNo("link", "Nowhere");
  await phone.tap("link", "the list");
  await article("tea");
  await phone.tap("button", "Back");
});

journey(
  "a link opens its heading, and the place is kept through changes, editing and going back",
  async () => {
    await phone.tap("link", "the middle");
    const place = await isAtTop("The middle");
    await write("deep/Long.md", LONG.replace("Before 0.", `${paragraphs("New")}Before 0.`));
    await article("New 59.");
    assert.equal(await isAtTop("The middle"), place);

    await phone.tap("link", "Edit");
    const editor = phone.find("textbox", "Contents");
    const topLine = (area) => area.value.split("\n")[Math.round(area.scrollTop / 24)];
    await eventually(async () => assert.equal(await editor.evaluate(topLine), "## The middle"));
    await editor.evaluate((area) => area.scrollBy(0, 24 * 22));
    await phone.tap("button", "Back");
    await isAtTop("After 10.");

    await phone.page.evaluate(() => (location.hash = "#/settings"));
    await phone.sees("heading", "Settings");
    await phone.page.goBack();
    await isAtTop("After 10.");
  },
);

journey("a note is found first by its name, and long names can be told apart", async () => {
  const names = ["first", "second"].map(
    (end) => `Minutes of the long meeting about the shop, part the ${end}.md`,
  );
  for (const name of names) await write(name, "Going home, home, home.\n");
  await open();
  const title = phone.find("link", names[1]).locator(".row-title");
  assert(await title.evaluate(({ scrollWidth, clientWidth }) => scrollWidth <= clientWidth));
  await phone.find("searchbox", "Search this stash").fill("home");
  await phone.sees("link", /first\.md Going/);
  assert.match(await phone.find("main").getByRole("link").first().textContent(), /^Home\.md/);
});

journey("lines that are added at once to a list with no final newline stay apart", async () => {
  await open("lists", "To buy.md", "Edit");
  await phone.type("Contents", "- tea\n- milk");
  await write("lists/To buy.md", "- tea\n- jam");
  await phone.tap("button", "Save");
  await article("milk", "jam");
  assert.deepEqual((await cat("lists/To buy.md")).split("\n").sort(), ["- jam", "- milk", "- tea"]);
});

journey("an edit that was undone while its save failed is never applied", async () => {
  await write("Hours.md", "Open at nine.\n");
  await open("Hours.md", "Edit");
  await phone.type("Contents", "Open at noon.\n");
  await phone.losing(/\/file\?/, async () => {
    await phone.tap("button", "Save");
    await phone.sees("alert", undefined, "Your draft is kept");
  });
  await phone.type("Contents", "Open at nine.\n\nClosed on Sunday.\n");
  await phone.tap("button", "Save");
  await article("Open at nine.", "Closed on Sunday.");
  assert.equal(
    JSON.parse(await machine.stash.run(["log", "vault:Hours.md", "--json"])).changes.length,
    2,
  );
});

journey(
  "a note that was opened is read and edited with no hub, and its draft shows what changed meanwhile",
  async () => {
    await hub.stop();
    await phone.page.reload();
    await open("Hours.md");
    await article("Closed on Sunday.");
    await phone.tap("link", "Edit");
    await phone.type("Contents", "Open at ten.\n\nClosed on Sunday.\n");
    await phone.openTab("Stashes");
    await write("Hours.md", "\nAnd on holidays.\n", "--append");
    await hub.start();
    await machine.ready();
    await phone.connected();

    await phone.find("region", "Unsaved drafts").getByRole("link").tap();
    await phone.sees("group", "The file as it is now", "has changed since", "And on holidays.");
    assert.match(await phone.find("textbox", "Contents").inputValue(), /Open at ten/);
  },
);

journey("a save and a reader both follow a note that has moved", async () => {
  await machine.stash.run(["mv", "vault:Hours.md", "vault:Opening.md"]);
  await phone.tap("button", "Save");
  await phone.sees("heading", "Opening.md");
  await article("Open at ten.", "And on holidays.");
  await machine.stash.run(["mv", "vault:Opening.md", "vault:Times.md"]);
  await phone.sees("heading", "Times.md");
});

journey("a conflict shows on its note and in a list, and is settled there", async () => {
  await phone.tap("link", "Edit");
  await phone.type("Contents", (await cat("Times.md")).replace("ten", "eight"));
  await write("Times.md", (await cat("Times.md")).replace("ten", "seven"));
  await phone.tap("button", "Save");
  await phone.sees("region", "Conflict in Times.md:1", "eight", "seven");
  await open(/^Conflicts/);
  await phone.tap("button", /^Keep side \d, by .*\(phone\)$/);
  await phone.tap("button", "Settle");
  await phone.sees("heading", "No conflicts");
  assert.match(await cat("Times.md"), /^Open at eight\.\n\nClosed/);
});
