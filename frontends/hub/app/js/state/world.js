// What the phone knows of the hub, and how events and fetched snapshots change it.
//
// An event replaces a whole value. So a snapshot is brought up to date by applying the events after
// its cursor, and the events that it already includes are skipped when they arrive late.

import { withMessage, withPart } from "./transcript.js";

/** @import { Hello, HubEvent, Listing, Machine, Message, Page, Request, Session } from "./types.js" */

/**
 * @typedef {object} Chat
 * @property {Message[]} messages
 * @property {boolean} more Whether the hub has earlier messages.
 * @property {number} floor The last event that the fetched messages included.
 * @property {boolean} stale Whether events were missed. It is still shown until it is fetched again.
 *
 * @typedef {object} World
 * @property {string} epoch Empty until the hub has been reached.
 * @property {number} seq The last event seen.
 * @property {number} floor The last event that the fetched sessions and requests included.
 * @property {boolean} stale
 * @property {Machine[]} machines
 * @property {Session[]} sessions
 * @property {Request[]} requests Oldest first.
 * @property {Map<string, Chat>} chats By session, least recently opened first.
 */

/** @type {World} */
export const EMPTY = {
  epoch: "",
  seq: 0,
  floor: 0,
  stale: true,
  machines: [],
  sessions: [],
  requests: [],
  chats: new Map(),
};

const KEPT_CHATS = 20;

/** @param {string} cursor */
export function parseCursor(cursor) {
  const dot = cursor.lastIndexOf(".");
  return { epoch: cursor.slice(0, dot), seq: Number(cursor.slice(dot + 1)) };
}

/** Where to resume from. @param {World} world */
export const cursorOf = (world) => (world.epoch ? `${world.epoch}.${world.seq}` : null);

/** @type {(world: World, hello: Hello) => World} */
export function greeted(world, hello) {
  if (hello.resumed) return world;
  const chats = new Map([...world.chats].map(([id, chat]) => [id, { ...chat, floor: 0, stale: true }]));
  return { ...world, ...parseCursor(hello.cursor), floor: 0, stale: true, chats };
}

/** Takes the next event. Gives `null` if one was skipped. @type {(world: World, event: HubEvent) => World | null} */
export function advanced(world, event) {
  if (event.seq <= world.seq) return world;
  if (event.seq !== world.seq + 1) return null;
  return { ...toChats(toListing(toMachines(world, event), event), event), seq: event.seq };
}

/**
 * Takes fetched machines and sessions. `since` has the events that arrived during the fetch.
 * @type {(world: World, machines: Machine[], listing: Listing, since: HubEvent[]) => World}
 */
export function listed(world, machines, { cursor, sessions, requests }, since) {
  const { epoch, seq } = parseCursor(cursor);
  if (epoch !== world.epoch) return world;
  const fetched = { ...world, machines, sessions, requests, floor: seq, stale: false };
  const next = since.reduce((sum, event) => toListing(toMachines(sum, event), event), fetched);
  const ids = new Set(next.sessions.map((session) => session.id));
  return { ...next, chats: new Map([...next.chats].filter(([id]) => ids.has(id))) };
}

/** Takes a session's newest messages. @type {(world: World, id: string, page: Page, since: HubEvent[]) => World} */
export function paged(world, id, { cursor, messages, more }, since) {
  const { epoch, seq } = parseCursor(cursor);
  if (epoch !== world.epoch) return world;
  return withChat(world, id, caughtUp({ messages, more, floor: seq, stale: false }, id, since));
}

/** Takes the messages before those held. @type {(world: World, id: string, page: Page, since: HubEvent[]) => World} */
export function pagedBack(world, id, { cursor, messages, more }, since) {
  const chat = world.chats.get(id);
  const { epoch, seq } = parseCursor(cursor);
  if (!chat || epoch !== world.epoch) return world;
  const held = new Set(chat.messages.map((message) => message.id));
  const earlier = caughtUp({ messages, more, floor: seq, stale: false }, id, since).messages;
  return withChat(world, id, {
    ...chat,
    more,
    messages: [...earlier.filter((m) => !held.has(m.id)), ...chat.messages],
  });
}

/** Keeps a chat as the most recent, and lets the least recent ones go. @type {(world: World, id: string) => World} */
export function visited(world, id) {
  const chat = world.chats.get(id);
  const others = [...world.chats].filter(([other]) => other !== id).slice(1 - KEPT_CHATS);
  return { ...world, chats: new Map(chat ? [...others, [id, chat]] : others) };
}

/** Adds a session that this phone created, unless an event already has. @type {(world: World, session: Session) => World} */
export function withCreated(world, session) {
  return world.sessions.some(({ id }) => id === session.id)
    ? world
    : { ...world, sessions: [session, ...world.sessions] };
}

/** @type {(world: World, session: string, id: string) => World} */
export function withoutRequest(world, session, id) {
  return { ...world, requests: world.requests.filter((request) => request.session !== session || request.id !== id) };
}

/** @type {(world: World, event: HubEvent) => World} */
function toMachines(world, event) {
  if (event.type === "machine") return { ...world, machines: upsert(world.machines, event.machine) };
  if (event.type !== "machine_gone") return world;
  const rest = world.sessions
    .filter(({ machine }) => machine === event.machine)
    .reduce((sum, { id }) => withoutSession(sum, id), world);
  return { ...rest, machines: world.machines.filter(({ id }) => id !== event.machine) };
}

/** @type {(world: World, event: HubEvent) => World} */
function toListing(world, event) {
  if (event.seq <= world.floor) return world;
  switch (event.type) {
    case "session":
      return { ...world, sessions: upsert(world.sessions, event.session) };
    case "session_gone":
      return withoutSession(world, event.session);
    case "request": {
      const { session, id } = event.request;
      return {
        ...world,
        requests: upsert(world.requests, event.request, (other) => other.session === session && other.id === id),
      };
    }
    case "request_closed":
      return withoutRequest(world, event.session, event.request);
    default:
      return world;
  }
}

/** @type {(world: World, event: HubEvent) => World} */
function toChats(world, event) {
  if (event.type !== "message" && event.type !== "part") return world;
  const chat = world.chats.get(event.session);
  return chat ? withChat(world, event.session, caughtUp(chat, event.session, [event])) : world;
}

/** @type {(chat: Chat, id: string, events: HubEvent[]) => Chat} */
function caughtUp(chat, id, events) {
  let { messages } = chat;
  for (const event of events.filter(({ seq }) => seq > chat.floor)) {
    if (event.type === "message" && event.session === id) messages = withMessage(messages, event.message, chat.more);
    if (event.type === "part" && event.session === id) messages = withPart(messages, event.message, event.part);
  }
  return { ...chat, messages };
}

/** @type {(world: World, id: string, chat: Chat) => World} */
const withChat = (world, id, chat) => ({ ...world, chats: new Map(world.chats).set(id, chat) });

/** @type {(world: World, id: string) => World} */
const withoutSession = (world, id) => ({
  ...world,
  sessions: world.sessions.filter((session) => session.id !== id),
  requests: world.requests.filter((request) => request.session !== id),
  chats: new Map([...world.chats].filter(([session]) => session !== id)),
});

/**
 * @template {{ id: string }} T
 * @param {T[]} items
 * @param {T} item
 * @param {(other: T) => boolean} same
 */
function upsert(items, item, same = (other) => other.id === item.id) {
  return items.some(same) ? items.map((other) => (same(other) ? item : other)) : [...items, item];
}
