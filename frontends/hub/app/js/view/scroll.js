// Keeps a reader's place: while the page changes, between visits, and between reading and editing.

import { slug } from "../state/places.js";

export const scroller = () => document.querySelector("main");

/** How far each address was scrolled when it was left. @type {Map<string, number>} */
export const positions = new Map();

/** @type {(selector: string) => HTMLElement[]} */
const all = (selector) => [...(scroller()?.querySelectorAll(selector) ?? [])].filter((it) => it instanceof HTMLElement);

/** @param {Element} element */
const offset = (element) => element.getBoundingClientRect().top - (scroller()?.getBoundingClientRect().top ?? 0);

/** Runs `draw`, and then brings back to its place the first of the `blocks` in sight that is still there. @type {(blocks: string, draw: () => void) => void} */
export function steadily(blocks, draw) {
  const inSight = all(blocks).filter((block) => offset(block) + block.offsetHeight > 0);
  const anchors = inSight.slice(0, 8).map((block) => ({ block, top: offset(block) }));
  draw();
  const anchor = anchors.find(({ block }) => block.isConnected);
  const moved = anchor ? offset(anchor.block) - anchor.top : 0;
  if (Math.abs(moved) >= 1) scroller()?.scrollBy(0, moved);
}

/** Scrolls to a heading, a block's id, a footnote, or `:LINE`. @param {string} at */
export function scrollTo(at) {
  const target = /^:\d+$/.test(at)
    ? all("[data-line]").findLast(({ dataset }) => Number(dataset.line) <= Number(at.slice(1)))
    : (all("[data-anchor]").find(({ dataset }) => dataset.anchor === at) ??
      all("h1, h2, h3, h4, h5, h6").find(({ textContent }) => slug(textContent ?? "") === slug(at)));
  if (target) scroller()?.scrollBy(0, offset(target.closest("p, li") ?? target) - 8);
}

/** The line of the note that is at the top of the screen. */
export function topLine() {
  const marks = scroller()?.scrollTop ? all("[data-line]") : [];
  return Number((marks.find((mark) => offset(mark) >= 0) ?? marks.at(-1))?.dataset.line ?? 1);
}

/** Measures the start of a text area's text, which wraps, in a copy of it. @type {<T>(area: HTMLTextAreaElement, use: (top: (line: number) => number, count: number) => T) => T} */
function measuring(area, use) {
  const [lines, copy] = [area.value.split("\n"), document.createElement("textarea")];
  copy.className = `${area.className} measuring`;
  copy.style.width = `${area.clientWidth}px`;
  document.body.append(copy);
  const height = (/** @type {number} */ line) => (
    (copy.value = lines.slice(0, line - 1).join("\n") + "\n".repeat(Number(line > 1))),
    copy.scrollHeight
  );
  const first = height(1);
  const result = use((line) => height(line) - first, lines.length);
  copy.remove();
  return result;
}

/** @type {(area: HTMLTextAreaElement, line: number) => void} */
export const scrollAreaTo = (area, line) =>
  area.scrollTo(
    0,
    measuring(area, (top) => top(line)),
  );

/** @param {HTMLTextAreaElement} area */
export const topLineOf = (area) =>
  measuring(area, (top, count) => {
    let [low, high] = [1, count];
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      if (top(middle) < area.scrollTop) low = middle + 1;
      else high = middle;
    }
    return low;
  });
