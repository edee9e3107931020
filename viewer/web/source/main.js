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
    const usual = data.players[0]?.stages.length || !this.views.review ? "play" : "review";
    const asked = location.hash.slice(1);
    this.name = Object.hasOwn(this.views, asked) ? asked : usual;
    this.open(this.name);
    this.listen();
  }

  get view() {
    return this.views[this.name];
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
      tab.addEventListener("click", () => this.open(tab.dataset.view ?? this.name));
    }
    root.querySelector("#fullscreen")?.addEventListener("click", () => this.toggleFullscreen());
    root.querySelector("#fullscreen")?.toggleAttribute("hidden", !document.fullscreenEnabled);
    root.addEventListener("keydown", (event) => this.takeKey(event));
    addEventListener("blur", () => this.view.leave());
    document.addEventListener("visibilitychange", () => this.view.leave());
    // After a click, the keys go back to the game. Someone on the keyboard keeps their place.
    let usesPointer = false;
    root.addEventListener("pointerdown", () => (usesPointer = true));
    root.addEventListener("keydown", () => (usesPointer = false));
    for (const type of ["change", "click"]) {
      root.addEventListener(type, ({ target }) => {
        const isDone = target instanceof (type === "click" ? HTMLButtonElement : HTMLSelectElement);
        if (usesPointer && isDone) this.view.court.canvas.focus({ preventScroll: true });
      });
    }
  }

  toggleFullscreen() {
    if (document.fullscreenElement) document.exitFullscreen();
    else document.documentElement.requestFullscreen();
  }

  /** @param {KeyboardEvent} event */
  takeKey(event) {
    const { target, code } = event;
    const isPressable =
      target instanceof Element && target.matches("button, summary, [type=checkbox]");
    const isForControl = target instanceof HTMLSelectElement || (isPressable && code === "Space");
    if (isForControl || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.repeat && code === "Space") event.preventDefault();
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
