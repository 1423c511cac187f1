// Turns of the agent, and each way in which a person steers one.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";

import { CUT, Gate } from "../model.js";
import { eventually } from "../waiting.js";
import { journey, machine, major, model, phone, tools } from "../world.js";

journey("a reply streams in as Markdown, and survives a reload half way", async () => {
  const rest = new Gate();
  model.script("Greet me", [{ reasoning: "Be polite." }, "Good ", "**morning**", rest, ", Ada."]);
  await phone.begin("Greet me");
  await phone.shows("Working", ["You: Greet me", "Agent: Good morning"]);
  await phone.page.reload();
  await phone.shows("Working", ["You: Greet me", "Agent: Good morning"]);
  rest.open();
  await phone.shows("Idle", ["You: Greet me", "Agent: Good morning, Ada."]);
  assert.equal(await phone.page.getByRole("strong").textContent(), "morning");
  await phone.tap("button", "Back");
  await phone.sees("link", new RegExp(model.title), "Good morning, Ada.");
});

journey("streaming disturbs neither reading back nor typing", async () => {
  const rest = new Gate();
  const verses = Array.from({ length: 60 }, (_, index) => `Verse ${index}.`);
  model.script("Sing", [verses.join("\n\n"), rest, "\n\nThe end."]);
  const place = () => phone.page.getByText("Verse 0.", { exact: true }).boundingBox();
  await phone.begin("Sing");
  await phone.sees("article", "Agent", "Verse 59.");
  await eventually(async () => assert((await place()).y < 0, "the screen follows the reply"));
  await phone.type("Message", "Enc");
  await phone.page.mouse.move(200, 400);
  await phone.page.mouse.wheel(0, -10_000);
  await phone.sees("button", "Go to the latest");
  rest.open();
  await phone.shows("Idle", ["You: Sing", `Agent: ${verses.join("\n")}\nThe end.`]);
  await eventually(async () => assert((await place()).y > 0, "the screen stays where it was put"));
  await phone.page.keyboard.type("ore");
  assert.equal(await phone.find("textbox", "Message").inputValue(), "Encore");
});

journey("a command runs only once it is allowed", async () => {
  const command = "echo built >> build.log && echo $((6 * 7))";
  model.script("Build it", [tools.shell(command)], ["It builds."]);
  await phone.begin("Build it");
  await phone.isAsked(command);
  assert.equal(machine.read("build.log"), undefined);
  await phone.allow(command);
  await phone.shows("Idle", ["You: Build it", "Tool: done", "Agent: It builds."]);
  assert.equal(machine.read("build.log"), "built\n");
  await phone.tap("group", /^Tool: /);
  await phone.page.getByText("42", { exact: true }).waitFor();
});

journey("a command that is always allowed is asked about once, in that session", async () => {
  model.script("Make room", [tools.shell("mkdir attic")], [tools.shell("mkdir cellar")], ["Made."]);
  await phone.begin("Make room");
  await phone.isAsked("mkdir attic", "mkdir *", "this session and no other");
  await phone.tap("button", "Always allow");
  await phone.shows("Idle", ["You: Make room", "Tool: done", "Tool: done", "Agent: Made."]);
  assert(existsSync(machine.path("cellar")));

  await phone.begin("Make room");
  await phone.deny("mkdir attic");
  await phone.shows("Stopped", ["You: Make room", "Tool: failed"]);
});

journey("a denied command does not run, and the agent hears the reason", async () => {
  model.script("Tidy up", [tools.shell("rm README.md")], ["I will keep it."]);
  await phone.begin("Tidy up");
  await phone.deny("rm README.md", "We need that file");
  await phone.shows("Idle", ["You: Tidy up", "Tool: failed", "Agent: I will keep it."]);
  assert.match(model.heard("tool").join(), /We need that file/);
  assert.equal(machine.read("README.md"), "# Shop\n");
});

journey("an edit that is denied without a reason ends the turn", async () => {
  model.script("Rename it", [tools.edit(machine.path("README.md"), "Shop", "Bazaar")]);
  await phone.begin("Rename it");
  await phone.deny("# Bazaar");
  await phone.shows("Stopped", ["You: Rename it", "Tool: failed"]);
  assert.equal(machine.read("README.md"), "# Shop\n");
});

journey("a subagent asks in its parent's session", async () => {
  model.script("Get help", [tools.subagent("Leave a mark")], ["My helper is done."]);
  model.script("Leave a mark", [tools.shell("echo here >> mark.txt")], ["Marked."]);
  await phone.begin("Get help");
  await phone.isAsked("mark.txt");
  assert.equal(machine.read("mark.txt"), undefined);
  await phone.allow("mark.txt");
  await phone.shows("Idle", ["You: Get help", "Tool: done", "Agent: My helper is done."]);
  assert.equal(machine.read("mark.txt"), "here\n");
});

journey("the answer to a question reaches the model", async () => {
  model.script("Paint it", [tools.question("Which colour?", ["Red", "Blue"])], ["Painted."]);
  await phone.begin("Paint it");
  await phone.sees("region", "Question", "Which colour?", "Red");
  await phone.type("Your own answer", "Green");
  await phone.tap("radio", "Blue");
  await eventually(async () =>
    assert.equal(await phone.find("textbox", "Your own answer").inputValue(), ""),
  );
  await phone.tap("button", "Answer");
  await phone.shows("Idle", ["You: Paint it", "Tool: done", "Agent: Painted."]);
  assert.match(model.heard("tool").join(), /"Which colour\?"="Blue"/);
});

journey("stopping keeps what was said, and closes a waiting request", async () => {
  model.script("Ramble", ["Once upon a time", new Gate()]);
  model.script("Deploy", [tools.shell("touch deployed")]);
  const story = ["You: Ramble", "Agent: Once upon a time"];
  await phone.begin("Ramble");
  await phone.shows("Working", story);
  await phone.tap("button", "Stop");
  await phone.shows("Stopped", story);

  await phone.send("Deploy");
  await phone.isAsked("touch deployed");
  await phone.tap("button", "Stop");
  await phone.shows("Stopped", [...story, "You: Deploy", "Tool: failed"]);
  assert.equal(machine.read("deployed"), undefined);
});

journey("why a turn failed or was cut short stays in the history", async () => {
  model.script("Think hard", new Error("out of credit"));
  model.script("Think less", ["I was about to", CUT], ["finish."]);
  await phone.begin("Think hard");
  await phone.shows("Failed", ["You: Think hard"]);
  await phone.sees("note", undefined, "out of credit");
  await phone.send("Think less");
  await phone.sees("note", undefined, "limit on tokens");
  await phone.sees("note", undefined, "out of credit");
  // Version 2 then asks for the rest.
  const rest = major === "2" ? ["Agent: finish."] : [];
  await phone.shows("Idle", [
    "You: Think hard",
    "You: Think less",
    "Agent: I was about to",
    ...rest,
  ]);
});

journey("a model that says to wait is shown with its reason and the time", async () => {
  const headers = { "retry-after": "600" };
  model.script("Hurry", Object.assign(new Error("slow down"), { status: 429, headers }));
  await phone.begin("Hurry");
  await phone.sees("note", undefined, "slow down", /Trying again in \d+ min/);
  await phone.tap("button", "Stop");
  await phone.shows("Stopped", ["You: Hurry"]);
  await phone.tap("button", "Back");
  await phone.sees("link", /Stopped: Hurry/);
});

journey("a command that fails or is aborted is marked as failed", async () => {
  model.script(
    "Try twice",
    [tools.shell("sh -c 'exit 3'")],
    [tools.shell("touch begun && sleep 600")],
  );
  await phone.begin("Try twice");
  await phone.allow("exit 3");
  await phone.allow("sleep 600");
  await eventually(() => assert.equal(machine.read("begun"), ""));
  await phone.tap("button", "Stop");
  await phone.shows("Stopped", ["You: Try twice", "Tool: failed", "Tool: failed"]);
});

journey("a card says that a denial also denies the requests behind it", async () => {
  model.script("Do two", [tools.shell("touch one"), tools.shell("touch two")]);
  await phone.begin("Do two");
  await phone.isAsked("1 of 2");
  await phone.tap("button", "Deny");
  await phone.isAsked("also denies the 1 other request");
  await phone.tap("button", "Confirm deny");
  await phone.shows("Stopped", ["You: Do two", "Tool: failed", "Tool: failed"]);
});

journey("a long edit is shown from its top, with the file's name", async () => {
  const long = Array.from({ length: 120 }, (_, line) => `Line ${line}`).join("\n");
  model.script("Lengthen it", [tools.edit(machine.path("README.md"), "# Shop", long)]);
  await phone.begin("Lengthen it");
  await phone.isAsked("Line 119", "may edit any file");
  const name = phone.find("region", "Permission request").getByText("README.md");
  await eventually(async () => assert((await name.boundingBox()).y > 0));
  await phone.deny("README.md");
  await phone.shows("Stopped", ["You: Lengthen it", "Tool: failed"]);
});
