// Decides what the person should notice first: waiting sessions, and broken connections.

/** @import { Agent, Machine, Request, Session } from "./types.js" */
/** @import { World } from "./world.js" */

/** @typedef {"connecting" | "live" | "lost" | "offline"} Connection */
/** @typedef {{ tone: "warning" | "danger", text: string }} Trouble */

/**
 * The sessions under their headings, newest first.
 * @param {World} world
 * @param {string[]} undelivered The sessions with a prompt that failed to send.
 */
export function grouped({ sessions, requests }, undelivered) {
  const stuck = sessions.filter(({ paused, shipment }) => paused || shipment?.error).map(({ id }) => id);
  const waiting = new Set([...requests.map((request) => request.session), ...undelivered, ...stuck]);
  /** @param {Session} session */
  const heading = (session) =>
    waiting.has(session.id) ? "Needs you" : session.status === "busy" ? "Working" : "Recent";
  const newest = [...sessions].sort((a, b) => b.updated - a.updated);
  return ["Needs you", "Working", "Recent"]
    .map((name) => ({ name, sessions: newest.filter((session) => heading(session) === name) }))
    .filter((group) => group.sessions.length > 0);
}

/** @param {Session} session */
export const titleOf = (session) => session.title.trim() || "New session";

/** @type {(session: Session, machine: Machine | undefined) => string} */
export function projectOf({ project }, machine) {
  return (
    machine?.projects.find(({ path }) => path === project)?.name ?? project.split(/[\\/]/).findLast(Boolean) ?? project
  );
}

/** @param {Request} request */
export function headline(request) {
  if (request.type === "question") return request.questions[0]?.text ?? "A question";
  return request.action === "shell"
    ? "Run a command"
    : request.action === "edit"
      ? "Edit files"
      : `Use ${request.action}`;
}

/** @type {(machine: Machine | undefined, id: string | undefined) => Agent | undefined} */
export const agentOf = (machine, id) => machine?.health.agents?.find((agent) => agent.id === id);

/** Without an `agent`, it is that of the one that is doing best. @type {(machine: Machine, agent?: string) => Trouble | null} */
export function machineTrouble(machine, agent) {
  if (!machine.online) return { tone: "warning", text: `${machine.name} is offline` };
  const named = agentOf(machine, agent);
  const { state, problem } = named ?? machine.health;
  const [who, why] = [`${named?.name ?? "The agent"} on ${machine.name}`, problem ? `: ${problem}` : ""];
  if (state === "down") return { tone: "danger", text: `${who} is down${why}` };
  if (state === "degraded") return { tone: "warning", text: `${who} is not answering${why}` };
  return state === "starting" ? { tone: "warning", text: `${who} is starting` } : null;
}

/**
 * The nearest broken link, since nothing is known of those beyond it.
 * @type {(connection: Connection, machines: Machine[], agent?: string) => Trouble | null}
 */
export function trouble(connection, machines, agent) {
  if (connection === "offline") return { tone: "warning", text: "This phone is offline. Showing what it last saw." };
  if (connection === "lost") return { tone: "warning", text: "Cannot reach the hub. Reconnecting…" };
  if (connection === "connecting") return null;
  const all = machines.flatMap((machine) => machineTrouble(machine, agent) ?? []);
  const worst = all.find(({ tone }) => tone === "danger") ?? all.at(0);
  if (!worst) return null;
  return all.length > 1 ? { ...worst, text: `${worst.text} (and ${all.length - 1} more in Settings)` } : worst;
}
