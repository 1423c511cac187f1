// Verbosity, theme, notifications, the paired machines and signing out.

import { prefer, preferences } from "../device/preferences.js";
import { disablePush, enablePush, pushState } from "../device/push.js";
import { signOut } from "../hub/account.js";
import { call } from "../hub/http.js";
import { live } from "../hub/live.js";
import { escaped } from "../state/routes.js";
import { moment } from "../state/wording.js";
import {
  alert,
  bound,
  button,
  field,
  group,
  iconButton,
  row,
  rowText,
  segments,
  sentence,
  toggle,
} from "../view/controls.js";
import { h } from "../view/dom.js";
import { tabFrame } from "../view/frame.js";
import { replace } from "../view/navigation.js";
import { closeSheet, confirm, openSheet } from "../view/sheet.js";
import { Task } from "../view/task.js";
import { PAIR } from "./pair.js";

/** @import { Machine } from "../state/types.js" */

/** @type {Record<string, string>} */
const VERBOSITY = {
  quiet: "Only the agent's replies and requests.",
  normal: "Replies, with each tool call on one line.",
  detailed: "Replies, reasoning and open tool calls.",
};

const ON_PUSH = "When an agent asks or finishes, or a machine goes offline.";
const PUSH = {
  on: ON_PUSH,
  off: ON_PUSH,
  blocked: "Blocked for this app. Allow them in the phone's settings.",
  unsupported: "They need HTTPS and, on an iPhone, the app on the Home Screen.",
};

const CONNECTION = {
  live: "Connected",
  connecting: "Connecting",
  lost: "Unreachable",
  offline: "This phone is offline",
};

/** @returns {import("../view/frame.js").Screen} */
export function settingsScreen() {
  const switching = new Task();

  function view() {
    const { verbosity, theme } = preferences;
    const push = pushState();
    const fixed = switching.busy || push === "blocked" || push === "unsupported";
    const machines = [
      ...live.world.machines.map(machineRow),
      row("plus", "Pair a machine", null, { href: PAIR, key: "pair" }),
    ];
    const hub = h(
      "div.row",
      {},
      rowText(location.host, CONNECTION[live.connection]),
      button("Sign out", { class: "small destructive", onclick: askToSignOut }),
    );
    return tabFrame("Settings", [
      group(
        "Machines",
        machines,
        sentence("To change a machine's projects, run `stash remote pair` on it with `--project DIR`."),
      ),
      group(
        "",
        toggle("Notifications", push === "on", (on) => switching.run(on ? enablePush : disablePush), fixed),
        PUSH[push],
      ),
      alert(switching.error),
      group(
        "Verbosity",
        segments("Verbosity", ["Quiet", "Normal", "Detailed"], verbosity, (value) => prefer({ verbosity: value })),
        VERBOSITY[verbosity],
      ),
      group(
        "Theme",
        segments("Theme", ["System", "Light", "Dark"], theme, (value) => prefer({ theme: value })),
      ),
      group("Hub", hub),
    ]);
  }

  return { view };
}

/** @param {Machine} machine */
function machineRow({ id, name, online, last_seen: seen, health }) {
  const agents = (health.agents ?? [{ ...health, name: "Agent" }]).map(({ name, state, version, problem }) =>
    state === "healthy" ? `${name} ${version ?? ""}`.trim() : (problem ?? `${name} is ${state}`),
  );
  const detail = online
    ? sentence(["Online", ...agents].join(" · "))
    : `Offline${seen ? ` since ${moment(seen)}` : ""}`;
  const unpair = () =>
    confirm(
      `Unpair ${name}?`,
      "It loses its key, and its sessions leave the hub. Nothing on the machine is deleted.",
      "Unpair",
      () => call("DELETE", escaped`/machines/${id}`),
    );
  return h(
    "div.row.machine",
    { key: id },
    h("span.light", { class: online && health.state }),
    rowText(name, detail),
    iconButton(`Rename ${name}`, "edit", { onclick: () => rename(id, name) }),
    button("Unpair", { class: "small destructive", "aria-label": `Unpair ${name}`, onclick: unpair }),
  );
}

/** @type {(id: string, name: string) => void} */
function rename(id, name) {
  const task = new Task();
  const onsubmit = () => task.run(() => call("PATCH", escaped`/machines/${id}`, { name }).then(closeSheet));
  openSheet("Rename this machine", () => [
    h(
      "form.stack",
      { onsubmit },
      field("Name", { ...bound(name, (text) => (name = text)), maxlength: 60 }),
      alert(task.error),
      button("Rename", { class: "primary", type: "submit", disabled: !name.trim() }, task.busy),
    ),
  ]);
}

function askToSignOut() {
  confirm(
    "Sign out?",
    "This phone's history and unsent drafts are erased. You will need a new code to come back.",
    "Sign out",
    async () => {
      await signOut();
      replace({ name: "sessions" });
    },
  );
}
