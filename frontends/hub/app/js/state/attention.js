// Decides what the person should notice first: waiting sessions, and broken connections.

/** @import { Machine, Request, Session } from "./types.js" */
/** @import { World } from "./world.js" */

/** @typedef {"connecting" | "live" | "lost" | "offline"} Connection */
/** @typedef {{ tone: "warning" | "danger", text: string }} Trouble */

/**
 * The sessions under their headings, newest first.
 * @param {World} world
 * @param {string[]} undelivered The sessions with a prompt that failed to send.
 */
export function grouped({ sessions, requests }, undelivered) {
  const waiting = new Set([...requests.map((request) => request.session), ...undelivered]);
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

/** @type {(machine: Machine) => Trouble | null} */
export function machineTrouble({ name, online, health }) {
  const why = health.problem ? `: ${health.problem}` : "";
  if (!online) return { tone: "warning", text: `${name} is offline` };
  if (health.state === "down") return { tone: "danger", text: `The agent on ${name} is down${why}` };
  if (health.state === "degraded") return { tone: "warning", text: `The agent on ${name} is not answering${why}` };
  if (health.state === "starting") return { tone: "warning", text: `The agent on ${name} is starting` };
  return null;
}

/**
 * The nearest broken link, since nothing is known of those beyond it.
 * @type {(connection: Connection, machines: Machine[]) => Trouble | null}
 */
export function trouble(connection, machines) {
  if (connection === "offline") return { tone: "warning", text: "This phone is offline. Showing what it last saw." };
  if (connection === "lost") return { tone: "warning", text: "Cannot reach the hub. Reconnecting…" };
  if (connection === "connecting") return null;
  const all = machines.flatMap((machine) => machineTrouble(machine) ?? []);
  const worst = all.find(({ tone }) => tone === "danger") ?? all.at(0);
  if (!worst) return null;
  return all.length > 1 ? { ...worst, text: `${worst.text} (and ${all.length - 1} more in Settings)` } : worst;
}
