// Runs the journeys, in order, with one major version of OpenCode or with the other agents:
//
//     STASH_TEST_BINARY=/path/to/stash ./isolated node main.js 2
//
// Any further words name the only journeys to run after joining.

import { after } from "node:test";

import { close } from "./world.js";

const WITH_OPENCODE = "directing permissions outages shipping stashes markup notifications";
/** What no agent has a part in is tried with one version. */
const PLANS = {
  1: `${WITH_OPENCODE} crashes leaving`,
  2: `${WITH_OPENCODE} pushing notes settings crashes leaving`,
  agents: "agents",
};

const [plan, ...only] = process.argv.slice(2);
for (const name of ["joining", ...(only.length > 0 ? only : PLANS[plan].split(" "))]) {
  await import(`./journeys/${name}.js`);
}
after(close);
