// Starts the app, and draws the screen that the address names.

import { applyTheme, systemIsDark } from "./device/preferences.js";
import { clearNotifications, renewPush } from "./device/push.js";
import { followKeyboard } from "./device/viewport.js";
import { registerWorker } from "./device/worker.js";
import { forget } from "./hub/account.js";
import { credential, token } from "./hub/http.js";
import { live, start } from "./hub/live.js";
import { changesScreen } from "./screens/changes.js";
import { chatScreen } from "./screens/chat.js";
import { conflictsScreen } from "./screens/conflicts.js";
import { editorScreen } from "./screens/editor.js";
import { enrolScreen } from "./screens/enrol.js";
import { fileScreen } from "./screens/file.js";
import { folderScreen } from "./screens/folder.js";
import { pairScreen } from "./screens/pair.js";
import { sessionsScreen } from "./screens/sessions.js";
import { settingsScreen } from "./screens/settings.js";
import { stashesScreen } from "./screens/stashes.js";
import { href, parseRoute } from "./state/routes.js";
import { h, render } from "./view/dom.js";
import { navigateWith, readdress } from "./view/navigation.js";
import { drawWith, redraw } from "./view/redraw.js";
import { positions, scroller } from "./view/scroll.js";
import { closeSheet, sheetView } from "./view/sheet.js";
import { toastView } from "./view/toast.js";

/** @import { Route } from "./state/routes.js" */
/** @import { Screen } from "./view/frame.js" */

/** How often times such as "5 min" are drawn again. */
const CLOCK_MS = 30_000;

/** Where the screen is to be scrolled once it is ready. @type {number | undefined} */
let position;
/** @type {{ screen: Screen, name: string, visit: number }} */
let current = { screen: { view: () => [] }, name: "", visit: 0 };
/** The address of the screen, without a search. */
let address = "";
let [reachable, badge] = [0, -1];

/** @type {(route: Route) => Screen} */
function screenFor(route) {
  if (!token()) return route.name === "enrol" ? enrolScreen(route.code, { name: "sessions" }) : enrolScreen("", route);
  switch (route.name) {
    // An enrolment link stays in the address until the hub answers, in case this phone's token was revoked.
    case "enrol":
    case "sessions":
      return sessionsScreen();
    case "pair":
      return pairScreen(route.code);
    case "chat":
      return chatScreen(route.session);
    case "changes":
      return changesScreen(route.session);
    case "stashes":
      return stashesScreen();
    case "folder":
      return folderScreen(route.place, route.query ?? "");
    case "file":
      return fileScreen(route.place, position === undefined ? route.at : undefined);
    case "conflicts":
      return conflictsScreen(route.place);
    case "edit":
    case "create":
      return editorScreen(route.name, route.place, route.at);
    case "settings":
      return settingsScreen();
  }
}

/** @type {(route: Route, returning?: boolean) => void} */
function show(route, returning) {
  if (position === undefined) positions.set(address, scroller()?.scrollTop ?? 0);
  const at = current.screen.leave?.();
  closeSheet();
  address = href({ ...route, ...("place" in route && { query: "" }) });
  position = route.name === "sessions" || (returning && !at && "place" in route) ? positions.get(address) : undefined;
  current = {
    screen: screenFor(at && "place" in route ? { ...route, at } : route),
    name: route.name,
    visit: current.visit + 1,
  };
  clearNotifications().catch(() => {});
  draw();
}

/** @param {HTMLElement} element */
const entered = (element) => element.querySelector("h1")?.focus({ preventScroll: true });

function draw() {
  const { screen, name, visit } = current;
  const { machines, requests } = live.world;
  const before = reachable;
  reachable = live.connection === "live" ? 1 + machines.filter(({ online }) => online).length : 0;
  if (reachable > before) screen.reconnected?.();
  if (reachable && name === "enrol" && location.hash.startsWith("#/enrol")) readdress({ name: "sessions" });
  if (badge !== requests.length) navigator.setAppBadge?.((badge = requests.length)).catch(() => {});

  const paint = () =>
    render(document.body, h("div.screen", { key: visit, mount: entered }, screen.view()), toastView(), sheetView());
  if (screen.around) screen.around(paint);
  else paint();
  if (position === undefined || screen.ready?.() === false) return;
  scroller()?.scrollTo(0, position);
  position = undefined;
}

credential.addEventListener("revoked", async () => {
  const route = parseRoute(location.hash);
  await forget();
  show(route);
});
document.addEventListener("visibilitychange", () => document.hidden || clearNotifications().catch(() => {}));
systemIsDark.addEventListener("change", applyTheme);
setInterval(redraw, CLOCK_MS);

applyTheme();
followKeyboard();
if (token()) await start();
document.body.replaceChildren();
drawWith(draw);
navigateWith(show);
await registerWorker();
if (token()) renewPush();
