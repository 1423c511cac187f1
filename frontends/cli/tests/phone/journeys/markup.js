// Markup from an agent or a file is shown as the text that it is.

import assert from "node:assert/strict";

import { journey, machine, model, phone, tools } from "../world.js";

/** Also a valid name for a file. */
const MARKUP = "<img src=x onerror=alert(1)>";
const MARKDOWN = `${MARKUP} <script>alert(2)</script> [a link](javascript:alert(3))`;

async function seesAsText(role, name) {
  await phone.sees(role, name, MARKUP);
  const elements = phone.page
    .locator("body")
    .locator("[src=x], [onerror], script, [href^=javascript]");
  assert.equal(await elements.count(), 0);
}

journey("markup in a prompt, a question, a command, a reply and a title stays text", async () => {
  const { title } = model;
  model.title = MARKUP;
  const prompt = `Say ${MARKUP}`;
  const command = `echo '${MARKUP}' | tee '${MARKUP}'`;
  model.script(
    prompt,
    [tools.question(MARKUP, [MARKUP, "No"])],
    [tools.shell(command)],
    [`So ${MARKDOWN}`],
  );
  await phone.begin(prompt);
  await seesAsText("region", "Question");
  await phone.tap("radio", MARKUP);
  await phone.tap("button", "Answer");
  await seesAsText("region", "Permission request");
  await phone.allow(command);
  const reply = `Agent: So ${MARKUP} <script>alert(2)</script> a link`;
  await phone.shows("Idle", [`You: ${prompt}`, "Tool: done", "Tool: done", reply]);
  await seesAsText("heading", MARKUP);
  model.title = title;
});

journey("markup in the name and content of a changed file stays text", async () => {
  await phone.tap("link", "Review changes");
  await seesAsText("group", MARKUP);
  await phone.openTab("Sessions");
  await seesAsText("link", /onerror/);
});

journey("markup in the name and content of a stash's file stays text", async () => {
  await machine.stash.run(["write", `notes:${MARKUP}.md`], MARKDOWN);
  await phone.openTab("Stashes");
  await phone.tap("link", "notes");
  await seesAsText("link", `${MARKUP}.md`);
  await phone.tap("link", `${MARKUP}.md`);
  await seesAsText("article", "File contents");
});
