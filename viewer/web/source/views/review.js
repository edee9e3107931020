// Review: recorded points, frame by frame, with what is proven and what is estimated.

/** @import { Data, Point } from "../types.js" */
/** @import { Scene } from "../engine/match.js" */
import { DOWN, STAY, UP, clamp } from "../engine/game.js";
import { Clock } from "../parts/clock.js";
import { Court } from "../parts/court.js";
import { onPress, onSlide, part, percent, setText, showOnly, slider } from "../parts/elements.js";
import { Puzzle } from "./puzzle.js";

/** @type {Record<string, number>} */
const PUZZLE_KEYS = { ArrowUp: UP, ArrowDown: DOWN, KeyS: STAY };
const FINGER = 0.05; // how near a pointer has to come to a mark, as a share of the chart's width

/**
 * @param {number[]} numbers
 * @param {number} width
 */
function rowsOf(numbers, width) {
  const count = numbers.length / width;
  return Array.from({ length: count }, (_, row) => numbers.slice(row * width, (row + 1) * width));
}

/**
 * @param {Point} point
 * @param {Data} data
 * @returns {Scene[]}
 */
function scenesOf({ scenes, frames }, { arrays }) {
  const numbers = [...arrays[scenes]];
  return rowsOf(numbers, numbers.length / (frames + 1)).map(([x, y, vx, vy, ...rest]) => {
    const paddles = [0, 1].map((side) => ({ y: rest[side], height: rest[2 + side] }));
    return { x, y, vx, vy, paddles, shapes: rowsOf(rest.slice(4), 4) };
  });
}

export class ReviewView {
  /**
   * @param {HTMLElement} root
   * @param {Data} data
   */
  constructor(root, data) {
    this.root = root;
    this.data = data;
    this.court = new Court(root);
    this.clock = new Clock(part(root, "speed", HTMLSelectElement));
    this.select = part(root, "point", HTMLSelectElement);
    this.slider = slider(root, "frame", () => this.stopAt(this.slider.valueAsNumber));
    /** Every blunder of every point, in order. */
    this.blunders = data.points.flatMap(({ blunders }, point) =>
      blunders.map((blunder) => ({ ...blunder, point })),
    );
    this.puzzle = new Puzzle(part(root, "puzzle", HTMLElement), this.blunders.length);
    this.isPlaying = false;
    this.frame = 0;
    this.point = data.points[0];
    this.scenes = scenesOf(this.point, data);
    this.button = onPress(root, "pause", () => this.toggle());
    this.listen();
    this.open(0);
    // An analysis starts with an example of the usual mistake, and has a button for each kind.
    const kinds = [...document.querySelectorAll("button")].filter((one) => one.dataset.mistake);
    this.goToExample(kinds[0]?.dataset.mistake);
    for (const button of kinds) {
      button.addEventListener("click", () => {
        this.goToExample(button.dataset.mistake);
        this.puzzle.bringIntoView();
      });
    }
  }

  listen() {
    const { root } = this;
    this.select.addEventListener("change", () => this.open(this.select.selectedIndex));
    onPress(root, "back", () => this.stopAt(this.frame - 1));
    onPress(root, "forward", () => this.stopAt(this.frame + 1));
    onPress(root, "previous-blunder", () => this.jump(-1));
    onPress(root, "next-blunder", () => this.jump(1));
    onSlide(part(root, "charts", HTMLElement), (event) => {
      this.stopAt(this.frameUnder(event));
      // A puzzle is at the top of the panel, which may have been scrolled to reach the chart.
      if (event.type === "click") this.puzzle.bringIntoView();
    });
  }

  /**
   * Return the chart's frame that is under a pointer, or the nearest blunder's if that is close.
   * @param {MouseEvent} event
   */
  frameUnder({ x }) {
    const { frames, blunders } = this.point;
    const grid = this.root.querySelectorAll(".grid")[this.select.selectedIndex];
    const { left, width } = grid.getBoundingClientRect();
    const under = Math.round((frames * (x - left)) / width);
    const gaps = blunders.map(({ frame }) => Math.abs(frame - under));
    const least = Math.min(...gaps);
    return least < FINGER * frames ? blunders[gaps.indexOf(least)].frame : under;
  }

  /** @param {number} number */
  open(number) {
    this.select.selectedIndex = number;
    this.point = this.data.points[number];
    this.scenes = scenesOf(this.point, this.data);
    this.slider.max = String(this.point.frames);
    showOnly(this.root, "charts", number);
    this.stopAt(0);
  }

  /** @param {number} frame */
  stopAt(frame) {
    this.isPlaying = false;
    this.goTo(frame);
  }

  /** @param {number} frame */
  goTo(frame) {
    const { point, root } = this;
    this.frame = clamp(frame, 0, point.frames);
    this.slider.value = String(this.frame);
    root.style.setProperty("--at", String(this.frame / point.frames));
    const place = this.blunders.findIndex(
      ({ point, frame }) => point === this.select.selectedIndex && frame === this.frame,
    );
    this.puzzle.show(this.blunders[place], place);
    const verdict = point.proven[this.frame] ?? 0;
    const isOver = this.frame === point.frames;
    const words = isOver ? ["lost", "drawn", "won"][point.result + 1] : point.meanings[verdict];
    const proven = part(root, "verdict", HTMLElement);
    setText(proven, `${["▼", "◆", "▲"][Math.sign(verdict) + 1]} ${words}`);
    proven.className = ["lost", "", "won"][Math.sign(verdict) + 1];
    setText(part(root, "chance", HTMLElement), percent(point.chances[this.frame] ?? 0));
  }

  toggle() {
    if (this.frame === this.point.frames) this.goTo(0);
    this.isPlaying = !this.isPlaying;
  }

  /**
   * Go to the next blunder from this frame, or the one before.
   * @param {1 | -1} direction
   */
  jump(direction) {
    const ordered = direction > 0 ? this.blunders : [...this.blunders].reverse();
    const ahead = ordered.find(
      ({ point, frame }) =>
        direction * (point - this.select.selectedIndex || frame - this.frame) > 0,
    );
    this.goToBlunder(ahead ?? ordered[0]);
    this.puzzle.bringIntoView();
  }

  /** @param {string | undefined} mistake */
  goToExample(mistake) {
    const examples = this.blunders.filter((blunder) => blunder.mistake === mistake);
    this.goToBlunder(examples.sort((one, other) => other.clarity - one.clarity)[0]);
  }

  /** @param {{ point: number, frame: number } | undefined} target */
  goToBlunder(target) {
    if (!target) return;
    if (target.point !== this.select.selectedIndex) this.open(target.point);
    this.stopAt(target.frame);
  }

  leave() {
    this.isPlaying = false;
  }

  /** @param {KeyboardEvent} event */
  takeKey({ code }) {
    if (code === "ArrowLeft") this.stopAt(this.frame - 1);
    else if (code === "ArrowRight") this.stopAt(this.frame + 1);
    else if (code === "Space" || code === "KeyP") this.toggle();
    else if (code === "KeyN") this.jump(1);
    else if (code === "KeyB") this.jump(-1);
    else if (code === "KeyA" && this.puzzle.asked) this.puzzle.reveal();
    else if (code in PUZZLE_KEYS && this.puzzle.asked) this.puzzle.attempt(PUZZLE_KEYS[code]);
    else return false;
    return true;
  }

  /** @param {number} milliseconds */
  update(milliseconds) {
    const { point, scenes, court } = this;
    let frames = this.isPlaying ? this.clock.advance(milliseconds) : 0;
    while (frames-- > 0 && this.isPlaying) {
      this.goTo(this.frame + 1);
      if (this.puzzle.asked || this.frame === point.frames) this.isPlaying = false;
    }
    const scene = scenes[this.frame];
    court.write(point.labels, `frame ${this.frame}`);
    if (this.isPlaying) court.draw(scene, scenes[this.frame + 1], this.clock.share);
    else court.draw(scene);
    if (!this.isPlaying) court.drawPath(scenes.slice(this.frame));
    if (this.puzzle.shownMove !== null) court.drawMove(scene, this.puzzle.shownMove);
    setText(this.button, this.isPlaying ? "Pause" : "Play");
  }
}
