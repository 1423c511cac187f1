// The sheet that starts a session: with which agent, and in which project.

import { prefer, preferences } from "../device/preferences.js";
import { command } from "../hub/http.js";
import { live, update } from "../hub/live.js";
import { agentOf } from "../state/attention.js";
import { withCreated } from "../state/world.js";
import { alert, group, row, rowText, sentence, waiting } from "../view/controls.js";
import { h } from "../view/dom.js";
import { go } from "../view/navigation.js";
import { openSheet } from "../view/sheet.js";
import { Task } from "../view/task.js";

/** @import { Machine } from "../state/types.js" */

/** The one that was chosen last, if the machine has it. @param {Machine} machine */
function chosenOn(machine) {
  const { agents = [] } = machine.health;
  return agentOf(machine, preferences.agent) ?? agents.find(({ state }) => state === "healthy") ?? agents.at(0);
}

export function chooseProject() {
  const creating = new Task();

  /** @type {(machine: Machine, project: string) => Promise<void>} */
  async function create(machine, project) {
    const { session } = await command("POST", "/sessions", {
      machine: machine.id,
      project,
      agent: chosenOn(machine)?.id,
    });
    update(withCreated(live.world, session));
    go({ name: "chat", session: session.id });
  }

  /** @param {Machine} machine */
  function agentsView(machine) {
    const { agents = [] } = machine.health;
    const options = agents.map(({ id, name, problem }) => {
      const props = { type: "radio", name: machine.id, "aria-label": name, checked: id === chosenOn(machine)?.id };
      const input = h("input", { ...props, disabled: creating.busy, onclick: () => prefer({ agent: id }) });
      return h("label.option", {}, input, rowText(name, problem && sentence(problem)));
    });
    return (
      agents.length > 1 && h("div.options", { role: "radiogroup", "aria-label": `Agent on ${machine.name}` }, options)
    );
  }

  /** @param {Machine} machine */
  function machineView(machine) {
    const { name, online, projects } = machine;
    const rows = projects.map((project) =>
      row("folder", project.name, project.path, {
        "aria-label": `${project.name} on ${name}`,
        disabled: !online || creating.busy,
        onclick: () => creating.run(() => create(machine, project.path)),
      }),
    );
    const hint =
      rows.length === 0 && sentence("No projects are listed. On the machine, pair again with `--project DIR`.");
    return group(online ? name : `${name} (offline)`, [online && agentsView(machine), ...rows], hint);
  }

  openSheet("New session", () => [
    h("div.stack", {}, live.world.machines.map(machineView)),
    creating.busy && waiting(),
    alert(creating.error),
  ]);
}
