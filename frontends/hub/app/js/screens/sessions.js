// The sessions of every machine, with those that are waiting first, and the start of a new one.

import { prefer, preferences } from "../device/preferences.js";
import { enablePush, pushState } from "../device/push.js";
import { command } from "../hub/http.js";
import { live, machineById, update } from "../hub/live.js";
import { grouped, headline, projectOf, titleOf } from "../state/attention.js";
import { href } from "../state/routes.js";
import { ago } from "../state/wording.js";
import { withCreated } from "../state/world.js";
import { exact } from "../view/code.js";
import { alert, button, emptyState, group, iconButton, row, rowText, waiting } from "../view/controls.js";
import { h } from "../view/dom.js";
import { tabFrame } from "../view/frame.js";
import { icon, spinner } from "../view/icons.js";
import { go } from "../view/navigation.js";
import { openSheet } from "../view/sheet.js";
import { Task } from "../view/task.js";
import { noMachines } from "./pair.js";

/** @import { Machine, Session } from "../state/types.js" */

const PREVIEW_LENGTH = 200;

/** @returns {import("../view/frame.js").Screen} */
export function sessionsScreen() {
  const enabling = new Task();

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
      grouped(live.world).map(({ name, sessions }) => group(name, sessions.map(sessionRow))),
    ];
    return tabFrame(
      "Sessions",
      body,
      h("button.button.primary.floating", { type: "button", onclick: chooseProject }, icon("plus"), "New session"),
    );
  }

  return { view };
}

/** @param {Session} session */
function sessionRow(session) {
  const machine = machineById(session.machine);
  const request = live.world.requests.find((open) => open.session === session.id);
  const { status } = session;
  const mark = request
    ? icon(request.type === "question" ? "question" : request.action === "edit" ? "edit" : "shell")
    : status === "busy"
      ? spinner()
      : icon(status === "failed" ? "alert" : status === "stopped" ? "stop" : "chat");
  const asked =
    request &&
    (request.type === "question"
      ? headline(request)
      : [`${headline(request)}: `, ...exact(request.detail.slice(0, PREVIEW_LENGTH))]);
  const preview =
    asked ||
    (status === "failed" && `Failed: ${session.error ?? session.preview}`) ||
    session.preview ||
    "No messages yet";
  const where = [projectOf(session, machine), machine?.name, machine?.online === false && "offline"]
    .filter(Boolean)
    .join(" · ");
  return h(
    "a.row.session",
    { key: session.id, href: href({ name: "chat", session: session.id }) },
    h("span.avatar", { class: request ? "asking" : status }, mark),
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

function chooseProject() {
  const creating = new Task();

  /** @type {(machine: string, project: string) => Promise<void>} */
  async function create(machine, project) {
    const { session } = await command("POST", "/sessions", { machine, project });
    update(withCreated(live.world, session));
    go({ name: "chat", session: session.id });
  }

  /** @param {Machine} machine */
  function machineView({ id, name, online, projects }) {
    const rows = projects.map((project) =>
      row("folder", project.name, project.path, {
        "aria-label": `${project.name} on ${name}`,
        disabled: !online || creating.busy,
        onclick: () => creating.run(() => create(id, project.path)),
      }),
    );
    const hint = rows.length === 0 && [
      "No projects are listed. On the machine, pair again with ",
      h("code", {}, "--project DIR"),
      ".",
    ];
    return group(online ? name : `${name} (offline)`, rows, hint);
  }

  openSheet("New session", () => [
    h("div.stack", {}, live.world.machines.map(machineView)),
    creating.busy && waiting(),
    alert(creating.error),
  ]);
}
