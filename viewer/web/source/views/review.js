// Review: recorded points, frame by frame, with what is proven and what is estimated.

/** @import { Data, Point } from "../types.js" */
/** @import { Scene } from "../engine/match.js" */
import { DOWN, STAY, UP, clamp } from "../engine/game.js";
import { Chart } from "../parts/chart.js";
import { Clock } from "../parts/clock.js";
import { Court } from "../parts/court.js";
import { onPress, onSlide, part, percent, setText, slider } from "../parts/elements.js";
import { Puzzle, verdictText } from "./puzzle.js";

/** @type {Record<string, number>} */
const PUZZLE_KEYS = { ArrowUp: UP, ArrowDown: DOWN, KeyS: STAY };

/**
 * @param {number[]} numbers
 * @param {number} width
 */
function rowsOf(numbers, width) {
  const count = numbers.length / width;
  return Array.from({ length: count }, (_, row) => numbers.slice(row * width, (row + 1) * width));
}

/**
 * Return a point with its arrays. Those that it lacks are empty.
 * @param {Point} point
 * @param {Data} data
 */
function unpacked(point, { arrays }) {
  const [numbers, proven, chances] = [point.scenes, point.proven, point.chances].map((place) =>
    place === undefined ? [] : [...arrays[place]],
  );
  /** @type {Scene[]} */
  const scenes = rowsOf(numbers, numbers.length / (point.frames + 1)).map(
    ([x, y, vx, vy, ...rest]) => {
      const paddles = [0, 1].map((side) => ({ y: rest[side], height: rest[2 + side] }));
      return { x, y, vx, vy, paddles, shapes: rowsOf(rest.slice(4), 4) };
    },
  );
  return { ...point, scenes, proven, chances };
}

/**
 * Return a level stroke for each frame that is chosen.
 * @param {number} frames
 * @param {(frame: number) => boolean} isChosen
 * @param {number} height 0 is the chart's bottom, and 1 its top.
 */
function barOver(frames, isChosen, height) {
  const chosen = [...Array(frames).keys()].filter(isChosen);
  return chosen.map((frame) => [
    [frame, height],
    [frame + 1, height],
  ]);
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
    this.chart = new Chart(root);
    /** Every blunder of every point, in order. */
    this.blunders = data.points.flatMap(({ blunders }, point) =>
      blunders.map((blunder) => ({ ...blunder, point })),
    );
    this.puzzle = new Puzzle(part(root, "puzzle", HTMLElement), this.blunders.length);
    this.isPlaying = false;
    this.frame = 0;
    this.replay = unpacked(data.points[0], data);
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
    onSlide(this.chart.svg, (event) => {
      this.stopAt(this.chart.xUnder(event));
      // A puzzle is at the top of the panel, which may have been scrolled to reach the chart.
      if (event.type === "click") this.puzzle.bringIntoView();
    });
  }

  /** @param {number} number */
  open(number) {
    this.select.selectedIndex = number;
    this.replay = unpacked(this.data.points[number], this.data);
    const { frames, blunders, proven, chances } = this.replay;
    this.slider.max = String(frames);
    const marks = blunders.map(({ frame }) => frame);
    this.chart.setAxis(frames, marks);
    this.chart.draw("solid", [...chances.entries()]);
    this.chart.draw("won", ...barOver(frames, (frame) => proven[frame] > 0, 1));
    this.chart.draw("lost", ...barOver(frames, (frame) => proven[frame] < 0, 0));
    this.stopAt(0);
  }

  /** @param {number} frame */
  stopAt(frame) {
    this.isPlaying = false;
    this.goTo(frame);
  }

  /** @param {number} frame */
  goTo(frame) {
    const { replay, root } = this;
    this.frame = clamp(frame, 0, replay.frames);
    this.slider.value = String(this.frame);
    this.chart.pointAt(this.frame);
    const place = this.blunders.findIndex(
      ({ point, frame }) => point === this.select.selectedIndex && frame === this.frame,
    );
    this.puzzle.show(this.blunders[place], place, replay.result);
    const verdict = replay.proven[this.frame] ?? 0;
    const isOver = this.frame === replay.frames;
    const words = isOver ? ["lost", "drawn", "won"][replay.result + 1] : verdictText(verdict);
    const proven = part(root, "verdict", HTMLElement);
    setText(proven, `${["▼", "◆", "▲"][Math.sign(verdict) + 1]} ${words}`);
    proven.className = ["lost", "", "won"][Math.sign(verdict) + 1];
    setText(part(root, "chance", HTMLElement), percent(replay.chances[this.frame] ?? 0));
  }

  toggle() {
    if (this.frame === this.replay.frames) this.goTo(0);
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
    const { replay, court } = this;
    let frames = this.isPlaying ? this.clock.advance(milliseconds) : 0;
    while (frames-- > 0 && this.isPlaying) {
      this.goTo(this.frame + 1);
      if (this.puzzle.asked || this.frame === replay.frames) this.isPlaying = false;
    }
    const scene = replay.scenes[this.frame];
    court.write(replay.labels, `frame ${this.frame}`);
    if (this.isPlaying) court.draw(scene, replay.scenes[this.frame + 1], this.clock.share);
    else court.draw(scene);
    if (!this.isPlaying) court.drawPath(replay.scenes.slice(this.frame));
    if (this.puzzle.shownMove !== null) court.drawMove(scene, this.puzzle.shownMove);
    setText(this.button, this.isPlaying ? "Pause" : "Play");
  }
}
