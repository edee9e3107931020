// Two small charts of shares from 0 to 1: a learning curve, and the course of a recorded point.

/** @import { Curve } from "../types.js" */
/** @import { Replay } from "../engine/replay.js" */
import { addShape, percent } from "./elements.js";

const FINGER = 14; // how near a pointer has to come to a mark, in the chart's own units
const PLOT = { left: 48, right: 312, top: 18, bottom: 88 };

class Chart {
  /**
   * @param {SVGSVGElement} svg
   * @param {number} last The largest x.
   * @param {string} unit
   */
  constructor(svg, last, unit) {
    this.svg = svg;
    this.last = Math.max(last, 1);
    svg.replaceChildren();
    svg.setAttribute("viewBox", "0 0 320 108");
    for (const share of [0, 0.5, 1]) {
      const y = this.yOf(share);
      addShape(svg, "line", { class: "grid", x1: PLOT.left, x2: PLOT.right, y1: y, y2: y });
      addShape(svg, "text", { class: "end", x: PLOT.left - 4, y: y + 5 }, percent(share));
    }
    addShape(svg, "text", { x: PLOT.left, y: 105 }, `${unit} 0`);
    addShape(svg, "text", { class: "end", x: PLOT.right, y: 105 }, String(last));
    this.cursor = addShape(svg, "line", { class: "cursor", y1: PLOT.top, y2: PLOT.bottom });
  }

  /** @param {number} x */
  xOf(x) {
    return PLOT.left + ((PLOT.right - PLOT.left) * x) / this.last;
  }

  /** @param {number} share */
  yOf(share) {
    return PLOT.bottom - (PLOT.bottom - PLOT.top) * share;
  }

  /**
   * @param {number[]} xs
   * @param {number[]} shares
   * @param {string} style
   */
  addLine(xs, shares, style) {
    const points = xs.map((x, i) => `${this.xOf(x).toFixed(1)},${this.yOf(shares[i]).toFixed(1)}`);
    addShape(this.svg, "polyline", { class: style, points: points.join(" ") });
  }

  /** @param {number} x */
  pointAt(x) {
    for (const end of ["x1", "x2"]) this.cursor.setAttribute(end, String(this.xOf(x)));
  }

  /**
   * Return the x that is under a pointer, or the nearest of some `marks` if it is close to that.
   * @param {MouseEvent} event
   * @param {number[]} marks
   */
  xUnder({ clientX }, marks) {
    const box = this.svg.getBoundingClientRect();
    const x = (320 * (clientX - box.left)) / box.width;
    const gap = (/** @type {number} */ mark) => Math.abs(this.xOf(mark) - x);
    const [nearest] = marks.filter((mark) => gap(mark) < FINGER).sort((a, b) => gap(a) - gap(b));
    return nearest ?? Math.round((this.last * (x - PLOT.left)) / (PLOT.right - PLOT.left));
  }
}

/**
 * @param {SVGSVGElement} svg
 * @param {Curve[]} curves The first is drawn solid, and the second dashed.
 * @param {number} lastEpoch
 */
export function learningChart(svg, curves, lastEpoch) {
  const chart = new Chart(svg, lastEpoch, "epoch");
  curves.forEach(({ epochs, rates }, i) => chart.addLine(epochs, rates, i ? "dashed" : "solid"));
  return chart;
}

/**
 * Draw the estimates as a line, the proofs as bars at the top and the bottom, and each blunder.
 * @param {SVGSVGElement} svg
 * @param {Replay} replay
 */
export function pointChart(svg, replay) {
  const chart = new Chart(svg, replay.frames, "frame");
  const signs = replay.scenes.map((_, frame) => Math.sign(replay.verdictAt(frame)));
  for (let start = 0, end = 1; start < replay.frames && replay.table; end++) {
    if (end < replay.frames && signs[end] === signs[start]) continue;
    const [x, width] = [chart.xOf(start), chart.xOf(end) - chart.xOf(start)];
    const [style, y] = signs[start] > 0 ? ["won", PLOT.top - 3] : ["lost", PLOT.bottom - 3];
    if (signs[start]) addShape(svg, "rect", { class: style, x, y, width, height: 6 });
    start = end;
  }
  if (replay.chances) chart.addLine([...replay.chances.keys()], replay.chances, "solid");
  for (const { frame } of replay.blunders) {
    addShape(svg, "text", { class: "mark", x: chart.xOf(frame), y: 12 }, "?");
  }
  return chart;
}
