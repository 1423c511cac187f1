// The sessions of every machine, with those that are waiting first, and the start of a new one.

import { prefer, preferences } from "../device/preferences.js";
import { enablePush, pushState } from "../device/push.js";
import { call } from "../hub/http.js";
import { live, machineById, reaches } from "../hub/live.js";
import { undelivered } from "../hub/outbox.js";
import { agentOf, grouped, headline, projectOf, titleOf } from "../state/attention.js";
import { escaped, href } from "../state/routes.js";
import { shippingNews } from "../state/shipping.js";
import { ago, retrying } from "../state/wording.js";
import { exact } from "../view/code.js";
import { alert, button, emptyState, group, iconButton, rowText, sentence, waiting } from "../view/controls.js";
import { h } from "../view/dom.js";
import { tabFrame } from "../view/frame.js";
import { icon, requestIcon, spinner } from "../view/icons.js";
import { Task } from "../view/task.js";
import { chooseProject } from "./new-session.js";
import { noMachines } from "./pair.js";

/** @import { Session } from "../state/types.js" */

const PREVIEW_LENGTH = 200;

/** @returns {import("../view/frame.js").Screen} */
export function sessionsScreen() {
  const enabling = new Task();

  /** Has each machine look for the sessions that were begun there. */
  function refresh() {
    for (const { id, health } of live.world.machines)
      if (health.agents && reaches(id)) call("POST", escaped`/machines/${id}/refresh`).catch(() => {});
  }
  refresh();

  function pushOffer() {
    if (preferences.pushOffered || pushState() !== "off") return null;
    const done = () => prefer({ pushOffered: true });
    return h(
      "div.card.offer",
      {},
      rowText("Know when you are needed", "Get a notification when an agent asks or finishes."),
      button(
        "Turn on",
        { class: "small primary", onclick: () => enabling.run(() => enablePush().then(done)) },
        enabling.busy,
      ),
      iconButton("Not now", "close", { onclick: done }),
    );
  }

  function view() {
    const { machines, stale, sessions } = live.world;
    if (machines.length === 0) return tabFrame("Sessions", [stale ? alert(live.problem) || waiting() : noMachines()]);
    const body = [
      pushOffer(),
      alert(enabling.error || (stale ? live.problem : "")),
      sessions.length === 0 && emptyState("chat", "No sessions yet", "Start one, and tell the agent what to do."),
      grouped(live.world, sessions.map(({ id }) => id).filter(undelivered)).map(({ name, sessions }) =>
        group(name, sessions.map(sessionRow)),
      ),
    ];
    return tabFrame(
      "Sessions",
      body,
      h("button.button.primary.floating", { type: "button", onclick: chooseProject }, icon("plus"), "New session"),
    );
  }

  return { view, reconnected: refresh };
}

/** @param {Session} session */
function sessionRow(session) {
  const machine = machineById(session.machine);
  const { tone, mark, preview } = glance(session);
  const where = [
    agentOf(machine, session.agent)?.name,
    projectOf(session, machine),
    machine?.name,
    machine?.online === false && "offline",
  ]
    .filter(Boolean)
    .join(" · ");
  return h(
    "a.row.session",
    { key: session.id, href: href({ name: "chat", session: session.id }) },
    h("span.avatar", { class: tone }, mark),
    h(
      "span.row-text",
      {},
      h(
        "span.session-head",
        {},
        h("span.row-title", {}, titleOf(session)),
        h("time", {}, ago(session.updated, Date.now())),
      ),
      h("span.preview", {}, preview),
      h("span.row-detail", {}, where),
    ),
  );
}

/** The most pressing thing about a session. @param {Session} session */
function glance({ id, status, error, preview, retry, queued, paused, shipment }) {
  const request = live.world.requests.find((open) => open.session === id);
  if (request?.type === "question") return { tone: "asking", mark: requestIcon(request), preview: headline(request) };
  if (request) {
    const detail = exact(request.detail.slice(0, PREVIEW_LENGTH));
    return { tone: "asking", mark: requestIcon(request), preview: [`${headline(request)}: `, ...detail] };
  }
  const unsent = undelivered(id);
  if (unsent) return { tone: "failed", mark: icon("alert"), preview: `Not sent: ${unsent.text}` };
  if (shipment?.error) return { tone: "failed", mark: icon("alert"), preview: shippingNews(shipment) };
  if (status === "failed")
    return { tone: status, mark: icon("alert"), preview: sentence(`Failed: ${error ?? preview}`) };
  if (paused) return { tone: "asking", mark: icon("alert"), preview: `Queued and held: ${queued?.[0].text}` };
  if (retry) return { tone: "busy", mark: icon("refresh"), preview: retrying(retry, Date.now()) };
  if (status === "busy") return { tone: status, mark: spinner(), preview: preview || "Working…" };
  if (status === "stopped") return { tone: status, mark: icon("stop"), preview: `Stopped: ${error ?? preview}` };
  return { tone: status, mark: icon("chat"), preview: preview };
}
