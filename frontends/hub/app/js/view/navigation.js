// Moves between screens through the browser's history, so that the system's back gesture works.

import { href, parseRoute } from "../state/routes.js";

/** @import { Route } from "../state/routes.js" */

/** `returning` says that the address has been on screen before. @type {(route: Route, returning?: boolean) => void} */
let show = () => {};

/** Shows the present address, and each later one. @param {typeof show} how */
export function navigateWith(how) {
  show = how;
  // An entry's state says whether the entry before it is the app's own.
  if (history.state === null) history.replaceState(false, "");
  window.addEventListener("hashchange", () => {
    const returning = history.state !== null;
    if (!returning) history.replaceState(true, "");
    show(parseRoute(location.hash), returning);
  });
  show(parseRoute(location.hash));
}

/** @param {Route} route */
export function go(route) {
  if (href(route) === location.hash) return;
  history.pushState(true, "", href(route));
  show(route);
}

/** Changes the address and stays on the screen. @param {Route} route */
export const readdress = (route) => history.replaceState(history.state, "", href(route));

/** @param {Route} route */
export function replace(route) {
  readdress(route);
  show(route);
}

/** Goes to `parent` if the app was opened on this screen. @param {Route} parent */
export const back = (parent) => (history.state ? history.back() : replace(parent));
