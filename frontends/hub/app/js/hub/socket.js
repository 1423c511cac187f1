// Keeps one WebSocket open to the hub, and tells it whether the app is on screen.

import { reconnectDelay } from "../state/retry.js";
import { escaped } from "../state/routes.js";
import { call, credential, token } from "./http.js";

/** @import { Connection } from "../state/attention.js" */
/** @import { Hello, HubEvent } from "../state/types.js" */

const REVOKED = 4401;
const VISIBLE_EVERY_MS = 10_000;
/** Just over two of the hub's heartbeats. */
const SILENCE_MS = 35_000;
const HELLO_MS = 10_000;
/** Just over one heartbeat. A phone that slept for longer has probably lost its socket. */
const NAP_MS = 17_000;

/**
 * @typedef {object} Listener
 * @property {() => string | null} cursor
 * @property {(frame: Hello | HubEvent) => boolean} frame Gives false to start again from the cursor.
 * @property {(connection: Connection) => void} connection
 */

/** Connects until `signal` aborts. @type {(listener: Listener, signal: AbortSignal) => void} */
export function connect(listener, signal) {
  /** @type {WebSocket | undefined} */
  let socket;
  let [failures, heard, timer] = [0, 0, 0];

  /** @type {(delay: number, act: () => void) => void} */
  function next(delay, act) {
    clearTimeout(timer);
    timer = setTimeout(act, delay);
  }

  function close() {
    clearTimeout(timer);
    if (socket) socket.onmessage = socket.onclose = null;
    socket?.close();
    socket = undefined;
  }

  function open() {
    close();
    const cursor = listener.cursor();
    const url = `${location.origin.replace(/^http/, "ws")}/ws${cursor ? escaped`?after=${cursor}` : ""}`;
    socket = new WebSocket(url, ["stash", `bearer.${token()}`]);
    socket.onmessage = ({ data }) => receive(JSON.parse(data));
    socket.onclose = ({ code }) => (code === REVOKED ? credential.dispatchEvent(new Event("revoked")) : fail());
    next(HELLO_MS, fail);
  }

  /** @param {Hello | HubEvent | { type: "heartbeat" }} frame */
  function receive(frame) {
    heard = Date.now();
    next(SILENCE_MS, fail);
    if (frame.type !== "heartbeat" && !listener.frame(frame)) return fail();
    if (frame.type !== "hello") return;
    failures = 0;
    listener.connection("live");
    signalVisibility();
  }

  function fail() {
    close();
    // The first failure is usually mended before a banner could be read.
    listener.connection(!navigator.onLine ? "offline" : failures ? "lost" : "connecting");
    // A browser hides why a handshake failed. A plain request shows whether the token was revoked.
    if (failures && navigator.onLine) call("GET", "/machines").catch(() => {});
    next(reconnectDelay(failures++, Math.random()), open);
  }

  /** @param {boolean} visible */
  function signalVisibility(visible = !document.hidden) {
    if (socket?.readyState !== WebSocket.OPEN) return;
    socket.send(JSON.stringify({ type: "visible", visible, cursor: listener.cursor() }));
  }

  function wake() {
    signalVisibility();
    if (!document.hidden && (!socket || Date.now() - heard > NAP_MS)) open();
  }

  const pulse = setInterval(() => document.hidden || signalVisibility(), VISIBLE_EVERY_MS);
  document.addEventListener("visibilitychange", wake, { signal });
  window.addEventListener("pagehide", () => signalVisibility(false), { signal });
  window.addEventListener("online", open, { signal });
  window.addEventListener("offline", fail, { signal });
  signal.addEventListener("abort", () => {
    clearInterval(pulse);
    close();
  });
  open();
}
