// A file's contents, with the links and images of a note.

import { readBytes } from "../hub/stashes.js";
import { href, nameOf } from "../state/routes.js";
import { size } from "../state/wording.js";
import { emptyState, loaded } from "../view/controls.js";
import { h } from "../view/dom.js";
import { markup } from "../view/markup.js";
import { redraw } from "../view/redraw.js";
import { scrollTo } from "../view/scroll.js";
import { Loading } from "../view/task.js";

/** @import { Place } from "../state/routes.js" */
/** @import { StashFile } from "../state/types.js" */
/** @import { Leaf } from "../view/dom.js" */

/** @type {Record<string, string>} */
const IMAGES = {
  avif: "avif",
  bmp: "bmp",
  gif: "gif",
  jpeg: "jpeg",
  jpg: "jpeg",
  png: "png",
  svg: "svg+xml",
  webp: "webp",
};
/** How many images are fetched at once, so that a note full of them holds up no other request. */
const AT_ONCE = 3;

/** @param {string} path */
const imageType = (path) => Object.entries(IMAGES).find(([end]) => path.toLowerCase().endsWith(`.${end}`))?.[1];

/** Describes the versions of the file at `place`, and fetches each of its images once. @param {Place} place */
export function documentViews(place) {
  /** @type {Map<string, Loading<string>>} */
  const images = new Map();
  /** @type {Promise<unknown>[]} */
  const lanes = Array(AT_ONCE).fill(Promise.resolve());
  /** @type {{ file?: StashFile, pending?: number, view?: Leaf }} */
  let last = {};
  const pending = () => [...images.values()].filter(({ busy }) => busy).length;

  /** @param {string} path */
  function image(path) {
    async function fetch() {
      const lane = images.size % AT_ONCE;
      const fetching = lanes[lane].then(() => readBytes({ ...place, path }));
      lanes[lane] = fetching.catch(() => {});
      return `data:image/${imageType(path)};base64,${(await fetching).base64}`;
    }
    const loading = images.get(path) ?? new Loading(fetch);
    images.set(path, loading);
    return loading;
  }

  /** @type {(file: StashFile) => import("../view/markup.js").Within} */
  const within =
    ({ targets }) =>
    ({ number, heading, embedded }, label) => {
      if (number === undefined) {
        const onclick = (/** @type {Event} */ event) => (event.preventDefault(), scrollTo(heading));
        return h("a", { href: href({ name: "file", place, at: heading }), onclick }, label);
      }
      const path = targets?.[number];
      if (!path) return h("span.unlinked", { title: "No such file" }, label);
      const src = embedded && imageType(path) && image(path).value;
      if (!src) return h("a", { href: href({ name: "file", place: { ...place, path }, at: heading }) }, label);
      const words = label.filter((part) => typeof part === "string").join("");
      // After a bar, a number is the image's width.
      const width = /(?:^|\|)(\d+)(?:x\d+)?$/.exec(words)?.[1];
      return h("img", { src, width, alt: width ? nameOf({ ...place, path }) : words, onload: redraw });
    };

  /** @param {StashFile} file */
  function describe(file) {
    const { content, html } = file;
    if (imageType(place.path)) {
      const picture = loaded(image(place.path), (src) => h("img", { src, alt: nameOf(place) }));
      return h("div.card.document.prose", {}, picture);
    }
    if (typeof content !== "string")
      return emptyState("file", "Cannot be shown", `It is not text, or is too large (${size(file.size)}).`);
    if (!content) return emptyState("file", "Empty file", "There is nothing in it yet.");
    const lines = () => content.split(/(?<=\n)/).map((line, index) => h("span", { "data-line": index + 1 }, line));
    return h(
      "article.card.document",
      { "aria-label": "File contents" },
      html ? markup(html, within(file)) : h("pre", {}, lines()),
    );
  }

  return {
    /** @param {StashFile} file */
    view(file) {
      if (file !== last.file || pending() !== last.pending) last = { file, view: describe(file), pending: pending() };
      return last.view;
    },
    /** Has the images fetched again. */
    forget() {
      images.clear();
      last = {};
    },
    failed: () => [...images.values()].some(({ error }) => error),
    /** Whether its height is still to change. */
    loading: () => pending() > 0 || [...document.querySelectorAll("img")].some(({ complete }) => !complete),
  };
}
