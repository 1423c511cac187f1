// Prompts and Stop when the network fails, or the agent is busy.

import assert from "node:assert/strict";

import { Gate } from "../model.js";
import { eventually } from "../waiting.js";
import { journey, model, phone } from "../world.js";

journey("a prompt sent during a turn shows as queued, and can be withdrawn", async () => {
  model.script("Keep talking", ["On and on", new Gate()]);
  model.script("Afterwards", ["Done."]);
  const lines = ["You: Keep talking", "Agent: On and on"];
  await phone.begin("Keep talking");
  await phone.shows("Working", lines);
  await phone.send("Never mind");
  await phone.send("Afterwards");
  await phone.shows("Working", [
    ...lines,
    "Queued message: Never mind",
    "Queued message: Afterwards",
  ]);
  await phone.tap("button", "Back");
  await phone.tap("link", /On and on/);
  await phone.tap("button", "Stop");
  await phone.shows("Stopped", [
    ...lines,
    "Queued message: Never mind",
    "Queued message: Afterwards",
  ]);

  await phone.find("button", "Withdraw").first().tap();
  await eventually(async () =>
    assert.equal(await phone.find("textbox", "Message").inputValue(), "Never mind"),
  );
  await phone.tap("button", "Send now");
  await phone.shows("Idle", [...lines, "You: Afterwards", "Agent: Done."]);
  assert(!model.heard("user").join().includes("Never mind"));
});

journey("prompts typed with no network go in order when it is back", async () => {
  model.script("FIRST", ["One."]);
  model.script("SECOND", ["Two."]);
  await phone.losing("**/prompt", async () => {
    await phone.begin("FIRST");
    await phone.reads("Not confirmed yet");
    await phone.send("SECOND");
    await phone.shows("Idle", ["Unsent message: FIRST", "Unsent message: SECOND"]);
  });
  await phone.shows("Idle", ["You: FIRST", "Agent: One.", "You: SECOND", "Agent: Two."]);
});

journey("a prompt whose answers are all lost is one bubble", async () => {
  const { lines } = phone.transcripts.get(phone.page.url());
  model.script("THIRD", ["Three."]);
  await phone.losingAnswers("**/prompt", async () => {
    await phone.send("THIRD");
    await phone.shows("Idle", [...lines, "You: THIRD", "Agent: Three."]);
  });
});

journey("a Stop that fails is forgotten, and one that comes late ends no later turn", async () => {
  const [first, second] = [new Gate(), new Gate()];
  model.script("Early", ["Soon", first]);
  model.script("Late", ["Still", second, " going."]);
  await phone.begin("Early");
  await phone.shows("Working", ["You: Early", "Agent: Soon"]);
  await phone.losing("**/abort", async () => {
    await phone.tap("button", "Stop");
    await phone.sees("alert", undefined, "Cannot reach the hub");
  });
  const delayed = Promise.withResolvers();
  await phone.page.route("**/abort", (route) => delayed.promise.then(() => route.continue()), {
    times: 1,
  });
  await phone.tap("button", "Stop");
  first.open();
  await phone.shows("Idle", ["You: Early", "Agent: Soon"]);
  await phone.send("Late");
  await phone.shows("Working", ["You: Early", "Agent: Soon", "You: Late", "Agent: Still"]);
  await phone.seesNo("alert");

  const answered = phone.page.waitForResponse("**/abort");
  delayed.resolve();
  assert((await answered).ok());
  second.open();
  await phone.shows("Idle", ["You: Early", "Agent: Soon", "You: Late", "Agent: Still going."]);
});
