// All that a commit and a push would publish, and the shipping of exactly that.

import { draft, load, save } from "../device/storage.js";
import { call, command, statusOf } from "../hub/http.js";
import { sessionById } from "../hub/live.js";
import { inDoubt } from "../state/retry.js";
import { escaped } from "../state/routes.js";
import { failure, isOutcomeOf } from "../state/shipping.js";
import { count } from "../state/wording.js";
import { exact } from "../view/code.js";
import { alert, bound, button, emptyState, growingField, iconButton, loaded, toggle } from "../view/controls.js";
import { h } from "../view/dom.js";
import { filesView } from "../view/files.js";
import { innerFrame } from "../view/frame.js";
import { spinner } from "../view/icons.js";
import { back } from "../view/navigation.js";
import { Loading, Task } from "../view/task.js";

/** @import { Attempt } from "../state/shipping.js" */
/** @import { Review, Shipment } from "../state/types.js" */

/** @type {(id: string) => import("../view/frame.js").Screen} */
export function changesScreen(id) {
  const parent = /** @type {const} */ ({ name: "chat", session: id });
  /** @type {Loading<Review>} */
  const review = new Loading(() => call("GET", escaped`/sessions/${id}/diff`));
  const message = draft(`commit/${id}`);
  const shipping = new Task();
  const attemptKey = `draft/shipping/${id}`;
  /** @type {() => Attempt | null} */
  const attempt = () => load(attemptKey, null);
  /** The machine keeps this with the session, so it is known however the request for it fared. */
  const shipment = () => sessionById(id)?.shipment;
  let push = false;
  /** The commit that the review is known to be newer than. */
  let reviewedAfter = shipment()?.step ? undefined : shipment()?.commit;
  /** What has been shipped, once the screen has said so. @type {{ shipment: Shipment, remote?: string } | undefined} */
  let shipped;

  /** Clears a failure, and shows the changes as they now are. */
  const reviewAgain = () =>
    shipping.run(async () => {
      if (shipment()?.error) await command("DELETE", escaped`/sessions/${id}/ship`);
      await review.reload();
    });

  /** @type {(verb: "ship" | "push", reviewed: Review, body?: object) => Promise<void>} */
  const send = (verb, { digest, remote, unpushed = [] }, body) =>
    shipping.run(async () => {
      const before = shipment();
      save(attemptKey, { digest, before: before?.started ?? 0, remote, commits: verb === "ship" });
      const order = { digest, reviewed: unpushed.map((commit) => commit.id), ...body };
      const answer = await command("POST", escaped`/sessions/${id}/${verb}`, order).catch((error) => {
        const known = shipment()?.started !== before?.started;
        if (known) return;
        throw inDoubt(statusOf(error))
          ? new Error(`${error.message} If it arrived, this screen will say how it went.`)
          : error;
      });
      if (!answer) return;
      // The same is on its way with the session, unless the socket or the agent is down.
      if (verb === "ship") message.set("");
      if (!answer.push_error) return (shipped = { shipment: answer, remote: remote ?? "" });
      await review.reload();
      if (!shipment()?.error) throw new Error(failure({ ...answer, error: answer.push_error }));
    });

  /** Acts on what has become of the latest shipment. */
  function takeNews() {
    const [latest, own] = [shipment(), attempt()];
    if (!latest) return;
    if (isOutcomeOf(latest, own)) {
      shipping.error = "";
      if (latest.commit && own?.commits) message.set("");
      if (!latest.step && !latest.error) shipped = { shipment: latest, remote: own?.remote };

      if (!latest.step) save(attemptKey, null);
    }
    if (latest.step || latest.commit === reviewedAfter) return;
    reviewedAfter = latest.commit;
    if (latest.commit && !shipped) review.reload();
  }

  /** @param {Review} reviewed */
  function reviewView({ files, unpushed = [], remote, warnings = [] }) {
    const all = [...files, ...unpushed.flatMap((commit) => commit.files)];
    const commits = unpushed.map(({ id: commit, author, message: said, files: own }) =>
      h(
        "section.commit",
        { key: commit, "aria-label": `Commit ${commit.slice(0, 7)}` },
        h("p.plain", {}, h("code", {}, commit.slice(0, 7)), ` ${author}: `, h("b", {}, exact(said))),
        filesView(own, all),
      ),
    );
    return [
      ...warnings.map((warning) => h("p.card.tip", { role: "note" }, warning)),
      ...(files.length > 0 ? filesView(files, all) : []),
      files.length + commits.length === 0 &&
        emptyState("check", "No changes", "The working tree matches the last commit."),
      commits.length > 0 && h("h2.unpushed", {}, `${count(commits.length, "commit")} not pushed to ${remote}`),
      ...commits,
    ];
  }

  /** A failure is shown until it is dealt with, whatever else stands in the way. */
  function troubleView() {
    const latest = shipment();
    if (!latest?.error) return alert(shipping.error);
    return alert(
      failure(latest),
      button(latest.commit ? "Dismiss" : "Review again", { class: "small", onclick: reviewAgain }, review.busy),
    );
  }

  /** @param {Review} reviewed */
  function footerView(reviewed) {
    const { files, remote, unpushed, obstacle } = reviewed;
    const [step, trouble] = [shipment()?.step, troubleView()];
    if (step && !shipping.error) return h("footer.dock", {}, h("p.step", { role: "status" }, spinner(), `${step}…`));
    if (obstacle) return h("footer.dock", {}, trouble, alert(obstacle));
    const disabled = review.busy || shipping.busy;
    const earlier = unpushed?.length ? count(unpushed.length, "commit") : "";
    const pushOnly =
      earlier &&
      button(`Push ${earlier}`, {
        class: files.length === 0 && "primary",
        disabled,
        onclick: () => send("push", reviewed),
      });
    if (files.length === 0) return (trouble || pushOnly) && h("footer.dock", {}, trouble, pushOnly);
    return h(
      "form.dock",
      { onsubmit: () => send("ship", reviewed, { message: message.get().trim(), push: push && Boolean(unpushed) }) },
      trouble,
      growingField("Commit message", { ...bound(message.get(), message.set), readonly: shipping.busy }),
      unpushed &&
        toggle(
          `Push to ${remote}${earlier && `, with the ${earlier} before it`}`,
          push,
          (on) => (push = on),
          shipping.busy,
        ),
      remote &&
        !sessionById(id)?.agent &&
        h("p.note", {}, "This machine cannot show what a push would send. Update Stash on it to push."),
      h(
        "div.buttons",
        {},
        pushOnly,
        button(
          "Ship",
          { class: "primary", type: "submit", disabled: disabled || !message.get().trim() },
          shipping.busy,
        ),
      ),
    );
  }

  function view() {
    takeNews();
    const session = sessionById(id);
    const frame = {
      title: "Changes",
      subtitle: review.value?.branch,
      parent,
      machine: session?.machine,
      agent: session?.agent,
    };
    if (shipped) {
      const { commit, pushed } = shipped.shipment;
      const footer = h("footer.dock", {}, button("Done", { class: "primary", onclick: () => back(parent) }));
      const outcome = [
        h("code", {}, commit?.slice(0, 7)),
        pushed ? ` is pushed to ${shipped.remote}.` : " is committed, and not pushed.",
      ];
      return innerFrame({ ...frame, footer }, emptyState("check", "Shipped", outcome));
    }
    const action = iconButton("Refresh", "refresh", { disabled: review.busy || shipping.busy, onclick: review.reload });
    const unreviewed = troubleView() && h("footer.dock", {}, troubleView());
    const footer = !review.error && review.value ? footerView(review.value) : unreviewed;
    return innerFrame({ ...frame, action, footer }, loaded(review, reviewView));
  }

  return { view, reconnected: () => review.error && review.reload() };
}
