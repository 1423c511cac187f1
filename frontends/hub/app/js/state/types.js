// The shapes that the hub sends. They follow the crate `stash-relay`.

/**
 * @typedef {{ path: string, name: string }} Project
 * @typedef {{ state: "starting" | "healthy" | "degraded" | "down", version: string | null, problem: string | null }} State
 * @typedef {State & { id: string, name: string }} Agent
 * @typedef {State & { agents?: Agent[] }} Health
 * @typedef {{ id: string, name: string, online: boolean, last_seen: number | null, projects: Project[], health: Health }} Machine
 *
 * @typedef {object} Session
 * @property {string} id
 * @property {string} machine
 * @property {string} project
 * @property {string} title
 * @property {string} preview
 * @property {"busy" | "idle" | "stopped" | "failed"} status
 * @property {string | null} error
 * @property {number} updated
 * @property {string} [agent]
 * @property {Setting[]} [settings]
 * @property {{ reason: string, at: number }} [retry]
 * @property {{ id: string, text: string }[]} [queued]
 * @property {boolean} [paused]
 * @property {Shipment} [shipment]
 *
 * @typedef {{ id: string, name: string, value: string, options: { value: string, name: string, description: string }[] }} Setting
 *
 * @typedef {{ type: "text" | "reasoning", id: string, text: string, html?: string }} Prose
 * @typedef {{ type: "tool", id: string, name: string, summary: string, state: "running" | "done" | "failed", input: string, output: string, diff?: string }} Tool
 * @typedef {Prose | Tool} Part
 * @typedef {{ id: string, role: "user" | "assistant", created: number, parts: Part[], note?: string }} Message
 * @typedef {{ cursor: string, messages: Message[], more: boolean }} Page
 *
 * @typedef {{ text: string, options: { label: string, description: string }[], multiple: boolean, custom: boolean }} Question
 * @typedef {{ type: "permission", id: string, session: string, action: string, detail: string, diff: string | null, always: string[], reach?: string }} Permission
 * @typedef {{ type: "question", id: string, session: string, questions: Question[] }} Questions
 * @typedef {Permission | Questions} Request
 * @typedef {{ cursor: string, sessions: Session[], requests: Request[] }} Listing
 *
 * @typedef {{ path: string, status: "added" | "modified" | "deleted", additions: number, deletions: number, patch: string | null, from?: string, labels?: string[], size?: number }} FileDiff
 * @typedef {{ id: string, author: string, message: string, files: FileDiff[] }} Commit
 * @typedef {{ digest: string, branch: string | null, remote: string | null, files: FileDiff[], unpushed?: Commit[], obstacle?: string, warnings?: string[] }} Review
 * @typedef {{ digest: string, started: number, step: string | null, commit: string | null, pushed: boolean, error: string | null }} Shipment
 *
 * @typedef {{ author: string, text: string, current: boolean, truncated: boolean }} Side
 * @typedef {{ id: string, path: string, kind: string, cause: string, line: number | null, sides: Side[] }} Conflict
 * @typedef {number | "current"} Keep A side, counting from 1, or the files as they are.
 * @typedef {{ entries: string[], truncated: boolean, conflicted?: string[] }} Folder
 * @typedef {{ content: string | null, size: number, version: string, html?: string, targets?: (string | null)[], path?: string, stamp?: string, conflicts?: Conflict[], conflicts_truncated?: boolean }} StashFile
 * @typedef {{ version: string, merged: boolean, conflict_count?: number, overruled?: boolean, path?: string }} Written
 * @typedef {{ path: string, line: number, text: string, heading?: string }} Match
 *
 * @typedef {{ type: "hello", cursor: string, resumed: boolean }} Hello
 * @typedef {{ seq: number } & (
 *   | { type: "machine", machine: Machine }
 *   | { type: "machine_gone", machine: string }
 *   | { type: "session", session: Session }
 *   | { type: "session_gone", session: string }
 *   | { type: "message", session: string, message: Message }
 *   | { type: "part", session: string, message: string, part: Part }
 *   | { type: "request", request: Request }
 *   | { type: "request_closed", session: string, request: string }
 * )} HubEvent
 */

export {};
