// Holds a log still while entries come before, within and after what is in sight.

/** @typedef {import("./entry.js").EntryView} EntryView */

/**
 * An entry, and how far below the log's top edge it starts. Without a key it is the last entry up to the time.
 * @typedef {{at: number, key?: string, offset: number, found?: boolean}} Anchor
 */

/** Pixels from the end that still count as the end. */
const slack = 24;

export class Scroller {
  /** Without one, the log follows its end. @type {Anchor | undefined} */
  anchor;
  #log;
  #owner;
  /** Where the log was put last. A scroll event that finds it there is not the owner's doing. */
  #top = 0;

  /**
   * @param {HTMLElement} log
   * @param {HTMLElement} content
   * @param {{shown: () => EntryView[], hasEnd: () => boolean, moved: () => void}} owner
   */
  constructor(log, content, owner) {
    this.#log = log;
    this.#owner = owner;
    const sizes = new ResizeObserver(() => this.hold());
    sizes.observe(log);
    sizes.observe(content);
    log.onscroll = () => this.#scrolled();
    log.addEventListener("unfold", () => this.anchorHere()); // or what was opened would be pushed out of sight
  }

  #scrolled() {
    const { scrollTop, clientHeight } = this.#log;
    if (scrollTop === this.#top || clientHeight === 0) return;
    const wentUp = scrollTop < this.#top;
    this.#top = scrollTop;
    // A small step up leaves the end, or a growing reply would pull the log back.
    if (this.#endsWithin(wentUp ? 2 : slack)) this.anchor = undefined;
    else this.anchorHere();
    this.#owner.moved();
  }

  /** @param {number} pixels below what is in sight */
  #endsWithin(pixels) {
    return this.#owner.hasEnd() && this.#log.scrollHeight - this.#log.scrollTop - this.#log.clientHeight < pixels;
  }

  /** Holds on to the first entry in sight. */
  anchorHere() {
    const shown = this.#owner.shown();
    const view = shown.find(({ article }) => this.#offsetOf(article) + article.offsetHeight > 0) ?? shown.at(-1);
    this.anchor = view && { at: view.entry.at, key: view.entry.key, offset: this.#offsetOf(view.article) };
  }

  hold() {
    if (this.#log.clientHeight === 0) return;
    const anchor = this.anchor;
    const shown = this.#owner.shown();
    const view = anchor && (shown.find(({ entry }) => entry.key === anchor.key) ?? shown.findLast(({ entry }) => entry.at <= anchor.at));
    if (anchor?.found) {
      for (const other of shown) other.article.classList.toggle("found", other === view);
    }
    const shift = view ? this.#offsetOf(view.article) - anchor.offset : this.#log.scrollHeight;
    if (Math.abs(shift) >= 1) this.#log.scrollTop += shift;
    this.#top = this.#log.scrollTop;
    if (this.#endsWithin(2)) this.anchor = undefined;
    this.#owner.moved();
  }

  /** @param {HTMLElement} element */
  #offsetOf(element) {
    return element.getBoundingClientRect().top - this.#log.getBoundingClientRect().top;
  }
}
