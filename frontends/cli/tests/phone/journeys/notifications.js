// Pushes, from the hub through the test's own push service to a notification.
//
// Chromium can subscribe only through Google. So the test answers the page's call to subscribe, and
// hands each decrypted push to the service worker through DevTools.

import assert from "node:assert/strict";

import { Gate } from "../model.js";
import { eventually } from "../waiting.js";
import { hub, journey, model, phone, push, tools } from "../world.js";

/** Runs in the page. */
function subscribeThroughTest() {
  PushManager.prototype.subscribe = async ({ applicationServerKey }) => {
    const subscription = await window.subscribe([...new Uint8Array(applicationServerKey)]);
    return { toJSON: () => subscription };
  };
}

/** Waits for these to be all the pushes so far, but for progress, and returns the last. */
function pushed(...kinds) {
  return eventually(() => {
    assert.deepEqual(push.refused, []);
    const pushes = push.received.filter(({ kind }) => kind !== "progress");
    assert.deepEqual(
      pushes.map(({ kind }) => kind),
      kinds,
    );
    return pushes.at(-1);
  });
}

/** Closes the app, and waits for the hub to know. A page can outlive the navigation from it. */
async function pocket() {
  const departures = () => hub.stash.log().split("a phone disconnected").length;
  const before = departures();
  await phone.pocket();
  await eventually(() => assert(departures() > before));
}

/** Gives a push to the service worker, and returns what Chromium records of the notification. */
async function deliver(payload) {
  const devtools = await phone.devtools();
  const [registrations, records] = [[], []];
  devtools.on("ServiceWorker.workerRegistrationUpdated", (event) =>
    registrations.push(...event.registrations),
  );
  devtools.on("BackgroundService.backgroundServiceEventReceived", (event) =>
    records.push(event.backgroundServiceEvent),
  );
  await devtools.send("ServiceWorker.enable");
  await devtools.send("BackgroundService.startObserving", { service: "notifications" });
  await devtools.send("BackgroundService.setRecording", {
    service: "notifications",
    shouldRecord: true,
  });
  const { registrationId } = await eventually(
    () => registrations[0] ?? assert.fail("no service worker"),
  );
  await devtools.send("ServiceWorker.deliverPushMessage", {
    origin: hub.url,
    registrationId,
    data: JSON.stringify(payload),
  });
  const displayed = ({ eventName, eventMetadata }) =>
    eventName === "Notification displayed" &&
    eventMetadata.some(({ value }) => value === payload.title);
  const record = await eventually(() => records.find(displayed) ?? assert.fail("no notification"));
  return Object.fromEntries(record.eventMetadata.map(({ key, value }) => [key, value]));
}

/**
 * Taps the notification that is showing. Only a real tap may open or raise a window, so the test
 * opens the address that the worker asks for.
 */
async function tapNotification() {
  const [worker] = phone.page.context().serviceWorkers();
  const address = await worker.evaluate(async () => {
    const [notification] = await self.registration.getNotifications();
    let [asked, done] = [];
    self.clients.openWindow = async (url) => (asked = url);
    self.WindowClient.prototype.focus = async () => {};
    const tap = new self.NotificationEvent("notificationclick", { notification });
    tap.waitUntil = (work) => (done = work);
    self.dispatchEvent(tap);
    await done;
    return asked;
  });
  if (address) await phone.page.goto(address);
}

journey("a phone in a pocket is told once of a request, and once of the end", async () => {
  await phone.page.exposeFunction("subscribe", (key) => push.subscribe(key));
  await phone.page.addInitScript(subscribeThroughTest);
  await phone.page.reload();
  await phone.openTab("Settings");
  const registered = phone.page.waitForResponse("**/push/register");
  await phone.tap("switch", "Notifications");
  assert((await registered).ok());

  // The first request is met with the app on screen, and so must send nothing.
  const [asking, ending] = [new Gate(), new Gate()];
  model.script(
    "Release it",
    [tools.shell("touch tested")],
    ["Tested.", asking, tools.shell("touch released")],
    ["Released", ending, " at last."],
  );
  const session = await phone.begin("Release it");
  await phone.allow("touch tested");
  const lines = ["You: Release it", "Tool: done", "Agent: Tested."];
  await phone.shows("Working", lines);
  await pocket();
  asking.open();

  const request = await pushed("request");
  const { title, body, url } = request;
  assert.match(body, /touch released/);
  assert.equal(new URL(url, hub.url).href, session);
  assert.deepEqual(await deliver(request), { Title: title, Body: body });

  await tapNotification();
  await phone.allow("touch released");
  await phone.shows("Working", [...lines, "Tool: done", "Agent: Released"]);
  await pocket();
  ending.open();
  const finished = await pushed("request", "finished");
  // This time the app is open, on another screen.
  await phone.openTab("Settings");
  await deliver(finished);
  await tapNotification();
  await phone.shows("Idle", [...lines, "Tool: done", "Agent: Released at last."]);
  await pushed("request", "finished");
});
