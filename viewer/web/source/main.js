// Starting the page: its data, its tabs, its keys, and the loop that draws the open view.

/** @import { Data } from "./types.js" */
import { unpackArrays } from "./arrays.js";
import { Game } from "./engine/game.js";
import { Seat } from "./engine/seat.js";
import { part, setText } from "./parts/elements.js";
import { PlayView } from "./views/play.js";
import { ReviewView } from "./views/review.js";
import { WatchView } from "./views/watch.js";

const VIEWS = { play: PlayView, watch: WatchView, review: ReviewView };

class Viewer {
  /**
   * @param {HTMLElement} root
   * @param {Data} data
   */
  constructor(root, data) {
    this.root = root;
    /** @type {Record<string, PlayView | WatchView | ReviewView>} */
    this.views = {};
    for (const [name, View] of Object.entries(VIEWS)) {
      const section = root.querySelector(`#${name}`);
      if (section instanceof HTMLElement) this.views[name] = new View(section, data);
    }
    this.tabs = [...root.querySelectorAll("button")].filter((button) => button.dataset.view);
    this.name = root.dataset.opens ?? "review";
    this.followAddress();
    this.listen();
  }

  get view() {
    return this.views[this.name];
  }

  followAddress() {
    const asked = location.hash.slice(1);
    this.open(Object.hasOwn(this.views, asked) ? asked : this.name);
  }

  /** @param {string} name */
  open(name) {
    this.view.leave();
    this.name = name;
    for (const tab of this.tabs) {
      const isOpen = tab.dataset.view === name;
      tab.setAttribute("aria-pressed", String(isOpen));
      this.root.querySelector(`#${tab.dataset.view}`)?.toggleAttribute("hidden", !isOpen);
    }
  }

  listen() {
    const { root } = this;
    for (const tab of this.tabs) {
      tab.addEventListener("click", () => {
        this.open(tab.dataset.view ?? this.name);
        if (window === top) history.replaceState(null, "", `#${this.name}`); // a notebook has none
      });
    }
    addEventListener("hashchange", () => this.followAddress());
    root.querySelector("#fullscreen")?.addEventListener("click", () => this.toggleFullscreen());
    root.querySelector("#fullscreen")?.toggleAttribute("hidden", !document.fullscreenEnabled);
    addEventListener("keydown", (event) => this.takeKey(event));
    // A control that a pointer has worked hands the keys back to the game.
    let isByPointer = false;
    for (const type of ["pointerdown", "keydown"]) {
      addEventListener(type, () => (isByPointer = type === "pointerdown"), { capture: true });
    }
    for (const type of ["click", "change"]) {
      addEventListener(type, ({ target }) => {
        const isDone = type === "change" || target instanceof HTMLButtonElement;
        if (isByPointer && isDone) this.view.court.canvas.focus({ preventScroll: true });
      });
    }
    // The game waits whenever the person is busy with something else.
    const leave = () => this.view.leave();
    for (const type of ["blur", "resize", "visibilitychange"]) addEventListener(type, leave);
    root.addEventListener("scroll", leave, { capture: true });
    for (const list of root.querySelectorAll("select")) {
      for (const type of ["focus", "pointerdown", "change"]) list.addEventListener(type, leave);
    }
  }

  toggleFullscreen() {
    if (document.fullscreenElement) document.exitFullscreen();
    else document.documentElement.requestFullscreen();
  }

  /**
   * A control that has the focus gets the arrows and Space, and a list gets letters too.
   * @param {KeyboardEvent} event
   */
  takeKey(event) {
    const { target, code } = event;
    const { y, height } = this.view.court.canvas.getBoundingClientRect();
    const isInSight = y + height / 2 > 0 && y + height / 2 < innerHeight;
    if (!isInSight || event.ctrlKey || event.metaKey || event.altKey) return;
    const control = target instanceof Element && target.closest("button, input, select, summary");
    if (control && (control.matches("select") || /^(Arrow|Space)/.test(code))) return;
    if (event.repeat && ["Space", "KeyR"].includes(code)) event.preventDefault();
    else if (this.view.takeKey(event)) event.preventDefault();
  }

  run() {
    let last = performance.now();
    const draw = (/** @type {number} */ now) => {
      this.view.update(Math.max(now - last, 0));
      last = now;
      requestAnimationFrame(draw);
    };
    requestAnimationFrame(draw);
  }
}

async function start() {
  const root = /** @type {HTMLElement} */ (document.getElementById("viewer"));
  const report = (/** @type {unknown} */ error) =>
    setText(part(root, "problem", HTMLElement), `The page has stopped. ${error}`);
  addEventListener("error", (event) => report(event.message));
  addEventListener("unhandledrejection", (event) => report(event.reason));
  const packed = JSON.parse(document.getElementById("viewer-data")?.textContent ?? "");
  /** @type {Data} */
  const data = { ...packed, arrays: await unpackArrays(packed.arrays) };
  const viewer = new Viewer(root, data);
  viewer.run();
  // Tests, and anyone with the browser's console, reach the game through this.
  Object.assign(globalThis, { pongbox: { data, viewer, Game, Seat } });
}

start();
