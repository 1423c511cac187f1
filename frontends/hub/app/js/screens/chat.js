// One session: its conversation, the request that it is waiting on, and the composer.

import { composer } from "../chat/composer.js";
import { Follower } from "../chat/follow.js";
import { messageViews } from "../chat/messages.js";
import { permissionCard } from "../chat/permission.js";
import { questionCard } from "../chat/question.js";
import { settingsBar } from "../chat/settings.js";
import { preferences } from "../device/preferences.js";
import { call } from "../hub/http.js";
import { fetchEarlier, live, machineById, reaches, sessionById, watch } from "../hub/live.js";
import { agentOf, projectOf, titleOf } from "../state/attention.js";
import { escaped, href } from "../state/routes.js";
import { shippingNews } from "../state/shipping.js";
import { retrying } from "../state/wording.js";
import { alert, button, emptyState, iconButton, sentence, waiting } from "../view/controls.js";
import { h } from "../view/dom.js";
import { innerFrame } from "../view/frame.js";
import { icon } from "../view/icons.js";
import { Task } from "../view/task.js";

/** @import { Request, Session } from "../state/types.js" */

const STATUS = { asking: "Needs you", busy: "Working", idle: "Idle", stopped: "Stopped", failed: "Failed" };

/** @type {(id: string) => import("../view/frame.js").Screen} */
export function chatScreen(id) {
  const follower = new Follower();
  const prompts = composer(id, () => follower.jump());
  /** @type {ReturnType<typeof messageViews> | undefined} */
  let messageView;
  const earlier = new Task();
  const changes = href({ name: "changes", session: id });
  /** @type {{ shows: string, view: ReturnType<typeof permissionCard> } | undefined} */
  let card;
  const refreshing = new Task();
  let refreshed = false;
  watch(id);

  /** Has the machine take in what was said there, once it can be asked. @param {Session} session */
  function refresh(session) {
    if (refreshed || !session.agent || !reaches(session.machine)) return;
    refreshed = true;
    refreshing.run(() => call("POST", escaped`/sessions/${id}/refresh`));
  }

  /** Only the oldest is shown, so that a new one moves no button. @param {Request[]} requests */
  function requestView(requests) {
    const [request] = requests;
    if (!request) return null;
    const shows = JSON.stringify(request);
    if (card?.shows !== shows)
      card = { shows, view: request.type === "question" ? questionCard(request) : permissionCard(request) };
    return card.view(requests.length - 1);
  }

  /** @type {(session: Session, requests: Request[]) => import("../view/dom.js").View} */
  function conversation(session, requests) {
    const chat = live.world.chats.get(id);
    messageView ??= messageViews(preferences.verbosity, session.project);
    const unsent = prompts.waiting(session);
    const busy = session.status === "busy";
    const blank = chat?.messages.length === 0 && unsent.length === 0 && !busy;
    const explained = Boolean(chat?.messages.at(-1)?.note) && chat?.messages.at(-1)?.note === session.error;
    const shipping = shippingNews(session.shipment);
    return h(
      "div.conversation",
      {},
      !chat && unloaded(),
      blank && refreshing.busy && waiting(),
      blank &&
        !refreshing.busy &&
        (alert(refreshing.error) ||
          emptyState("chat", "What should the agent do?", "It asks here before it runs a command or edits a file.")),
      chat?.more &&
        button(
          "Earlier messages",
          { class: "small", onclick: () => earlier.run(() => fetchEarlier(id)) },
          earlier.busy,
        ),
      alert(earlier.error),
      h(
        "div.log",
        { role: "log", "aria-label": "Conversation", "aria-busy": String(busy) },
        chat?.messages.map(messageView),
        unsent,
      ),
      session.retry &&
        h("p.ending", { role: "note" }, icon("refresh"), h("span", {}, retrying(session.retry, Date.now()))),
      busy &&
        !session.retry &&
        requests.length === 0 &&
        h("div.typing", { "aria-hidden": "true" }, h("i"), h("i"), h("i")),
      !explained && session.status === "failed" && alert(session.error ?? "The turn failed."),
      !explained &&
        session.status === "stopped" &&
        h("p.divider", {}, sentence(session.error ?? "The turn was stopped")),
      shipping &&
        h(
          "a.button.small.review",
          { href: changes, class: session.shipment?.error && "destructive" },
          icon("changes"),
          shipping,
        ),
      !busy &&
        !shipping &&
        Boolean(chat?.messages.length) &&
        h("a.button.small.review", { href: changes }, icon("changes"), "See the diff"),
      requestView(requests),
    );
  }

  function view() {
    const parent = /** @type {const} */ ({ name: "sessions" });
    const session = sessionById(id);
    if (!session) {
      const known = live.connection === "live" && !live.world.stale;
      return innerFrame(
        { title: "Session", parent },
        known ? emptyState("chat", "No such session", "It was deleted, or its machine was unpaired.") : unloaded(),
        known && prompts.typed().map((text) => h("p.card.tip.plain", {}, h("b", {}, "Not sent: "), text)),
      );
    }
    refresh(session);
    const machine = machineById(session.machine);
    const agent = agentOf(machine, session.agent);
    const requests = live.world.requests.filter((request) => request.session === id);
    const status = requests.length > 0 ? "asking" : session.status;
    const subtitle = [
      h("span.status", { class: status, role: "status", "aria-label": "Session status" }, STATUS[status]),
      agent && ` · ${agent.name}`,
      ` · ${projectOf(session, machine)}`,
      machine && ` · ${machine.name}`,
    ];
    const action = iconButton("Review changes", "changes", { href: changes });
    const floating =
      follower.far &&
      iconButton("Go to the latest", "down", {
        class: requests.length ? "latest urgent" : "latest",
        onclick: () => follower.jump(),
      });
    const footer = prompts.footer(session.status === "busy");
    return innerFrame(
      {
        title: titleOf(session),
        subtitle,
        parent,
        machine: session.machine,
        agent: session.agent,
        action,
        floating,
        footer,
        toolbar: settingsBar(session),
      },
      conversation(session, requests),
    );
  }

  function leave() {
    follower.leave();
    watch("");
  }

  return { view, leave, reconnected: prompts.reconnected, around: (draw) => follower.around(draw) };
}

function unloaded() {
  if (live.connection === "lost" || live.connection === "offline")
    return emptyState("chat", "Not on this phone yet", "It will load once the hub can be reached.");
  return alert(live.problem) || waiting();
}
