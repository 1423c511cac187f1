// Keeps a conversation at its end while the reader is there, and otherwise keeps their place.

import { redraw } from "../view/redraw.js";
import { steadily } from "../view/scroll.js";

const AT_END_PX = 6;
const FAR_PX = 200;

export class Follower {
  /** Whether the end is well out of sight. */
  far = false;
  #following = true;
  /** Whether to go to the end at the next drawing, wherever the reader is. */
  #jump = true;
  /** @type {HTMLElement | null} */
  #scroller = null;
  /** The request that was last brought into sight. @type {Element | null} */
  #card = null;
  #height = 0;
  #resizes = new ResizeObserver(() => this.#fit());

  jump() {
    this.#jump = true;
    redraw();
  }

  /** @param {() => void} draw */
  around(draw) {
    this.#fit();
    const follow = this.#jump || (this.#gap() < AT_END_PX && !this.#selecting());
    if (follow) draw();
    else steadily("article, .request", draw);
    this.#scroller ??= this.#attach();
    if (follow) this.#toEnd();
    this.#jump = false;
    this.#height = this.#scroller?.clientHeight ?? 0;
    this.#measure();
  }

  leave() {
    this.#resizes.disconnect();
  }

  #attach() {
    const scroller = document.querySelector("main");
    scroller?.addEventListener("scroll", () => this.#measure(), { passive: true });
    if (scroller) this.#resizes.observe(scroller);
    return scroller;
  }

  /** The keyboard changes the height between drawings. The end stays in sight, unless that hides the field in use. */
  #fit() {
    const scroller = this.#scroller;
    if (!scroller || scroller.clientHeight === this.#height) return;
    this.#height = scroller.clientHeight;
    if (this.#following) this.#toEnd();
    scroller.querySelector("textarea:focus")?.scrollIntoView({ block: "nearest" });
  }

  #measure() {
    this.#fit();
    this.#following = this.#gap() < AT_END_PX;
    const far = this.#gap() > FAR_PX;
    if (far !== this.far) redraw();
    this.far = far;
  }

  #gap() {
    const scroller = this.#scroller;
    return scroller ? scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight : 0;
  }

  /** A new request that is taller than the screen is read from its top. */
  #toEnd() {
    const scroller = this.#scroller;
    const card = scroller?.querySelector(".request") ?? null;
    scroller?.scrollTo(0, scroller.scrollHeight);
    if (scroller && card && (card !== this.#card || this.#jump)) {
      const above = card.getBoundingClientRect().top - scroller.getBoundingClientRect().top - 8;
      if (above < 0) scroller.scrollBy(0, above);
    }
    this.#card = card;
  }

  #selecting() {
    const selection = getSelection();
    return Boolean(selection && !selection.isCollapsed && this.#scroller?.contains(selection.anchorNode));
  }
}
