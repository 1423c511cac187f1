// Holds the phone's picture of the hub, and keeps it current from the socket and by fetching.

import { eraseSnapshot, loadSnapshot, saveSnapshot } from "../device/snapshot.js";
import { escaped } from "../state/routes.js";
import { messageOf } from "../state/wording.js";
import { advanced, cursorOf, EMPTY, greeted, listed, paged, pagedBack, visited } from "../state/world.js";
import { redraw } from "../view/redraw.js";
import { call } from "./http.js";
import { connect } from "./socket.js";

/** @import { Connection } from "../state/attention.js" */
/** @import { Hello, HubEvent } from "../state/types.js" */
/** @import { World } from "../state/world.js" */

const SAVE_AFTER_MS = 2000;
const REFETCH_AFTER_MS = 3000;

export const live = {
  world: EMPTY,
  connection: /** @type {Connection} */ ("connecting"),
  /** Why the last fetch failed, until one succeeds. */
  problem: "",
};

/** The events that arrived during each fetch under way, by what it fetches. @type {Map<string, HubEvent[]>} */
const fetches = new Map();
let running = new AbortController();
/** The session on screen. */
let watched = "";
let saveTimer = 0;

/** @type {(id: string | undefined) => import("../state/types.js").Machine | undefined} */
export const machineById = (id) => live.world.machines.find((machine) => machine.id === id);

/** @param {string} id */
export const sessionById = (id) => live.world.sessions.find((session) => session.id === id);

/** Whether a command could get through to a machine now. @param {string | undefined} machine */
export const reaches = (machine) => live.connection === "live" && Boolean(machineById(machine)?.online);

/** Fires `change` when the world or the connection has changed, whether or not the app is being drawn. */
export const news = new EventTarget();

export async function start() {
  const { signal } = (running = new AbortController());
  const saved = await loadSnapshot();
  if (signal.aborted) return;
  live.world = saved ?? EMPTY;
  document.addEventListener("visibilitychange", () => document.hidden && saveNow(), { signal });
  connect({ cursor: () => cursorOf(live.world), frame: receive, connection }, signal);
  redraw();
}

/** Disconnects, and erases all that came from the hub. */
export async function stop() {
  running.abort();
  fetches.clear();
  clearTimeout(saveTimer);
  saveTimer = 0;
  Object.assign(live, { world: EMPTY, connection: "connecting", problem: "" });
  await eraseSnapshot();
}

/** @param {World} world */
export function update(world) {
  if (running.signal.aborted) return;
  live.world = world;
  saveTimer ||= setTimeout(saveNow, SAVE_AFTER_MS);
  news.dispatchEvent(new Event("change"));
  redraw();
}

/** Keeps this session's messages current. An empty id is none. @param {string} id */
export function watch(id) {
  watched = id;
  if (id) live.world = visited(live.world, id);
  fetchStale();
}

/** @param {string} id */
export function fetchEarlier(id) {
  const first = () => live.world.chats.get(id)?.messages[0]?.id ?? "";
  const before = first();
  const path = escaped`/sessions/${id}/messages?before=${before}`;
  return fetchInto([path], ([page], since) =>
    first() === before ? pagedBack(live.world, id, page, since) : live.world,
  );
}

function saveNow() {
  clearTimeout(saveTimer);
  saveTimer = 0;
  saveSnapshot(live.world);
}

/** @param {Connection} state */
function connection(state) {
  live.connection = state;
  fetchStale();
  news.dispatchEvent(new Event("change"));
  redraw();
}

/** @param {Hello | HubEvent} frame */
function receive(frame) {
  if (frame.type === "hello") {
    if (!frame.resumed) fetches.clear();
    update(greeted(live.world, frame));
    return true;
  }
  const world = advanced(live.world, frame);
  if (!world) return false;
  for (const since of fetches.values()) since.push(frame);
  update(world);
  if (frame.type === "session" && frame.session.id === watched) fetchStale();
  return true;
}

/** Fetches only while the socket is open, so that no event can fall between the two. */
function fetchStale() {
  if (live.connection !== "live") return;
  const id = watched;
  if (live.world.stale) {
    persist(
      fetchInto(["/machines", "/sessions"], ([{ machines }, listing], since) =>
        listed(live.world, machines, listing, since),
      ),
    );
  } else if (sessionById(id) && live.world.chats.get(id)?.stale !== false) {
    persist(fetchInto([escaped`/sessions/${id}/messages`], ([page], since) => paged(live.world, id, page, since)));
  }
}

/** @param {Promise<boolean>} fetching */
async function persist(fetching) {
  try {
    if (await fetching) fetchStale();
  } catch (error) {
    live.problem = messageOf(error);
    redraw();
    setTimeout(fetchStale, REFETCH_AFTER_MS);
  }
}

/** Gives whether the world changed. @type {(paths: string[], merge: (answers: any[], since: HubEvent[]) => World) => Promise<boolean>} */
async function fetchInto(paths, merge) {
  const name = paths.join();
  if (fetches.has(name)) return false;
  /** @type {HubEvent[]} */
  const since = [];
  fetches.set(name, since);
  try {
    const answers = await Promise.all(paths.map((path) => call("GET", path)));
    const world = fetches.get(name) === since ? merge(answers, since) : live.world;
    if (world === live.world) return false;
    live.problem = "";
    update(world);
    return true;
  } finally {
    if (fetches.get(name) === since) fetches.delete(name);
  }
}
