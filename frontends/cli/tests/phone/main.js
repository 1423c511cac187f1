// Runs the journeys, in order, with one major version of OpenCode:
//
//     STASH_TEST_BINARY=/path/to/stash ./isolated node main.js 2

import { after } from "node:test";

import "./journeys/joining.js";
import "./journeys/directing.js";
import "./journeys/shipping.js";
import "./journeys/stashes.js";
import "./journeys/markup.js";
import "./journeys/notifications.js";
import "./journeys/crashes.js";
import "./journeys/leaving.js";
import { close } from "./world.js";

after(close);
