// A small chart of shares from 0 to 1. Its axes and its empty lines are in macros.html.

import { part, setText } from "./elements.js";

const FINGER = 0.05; // how near a pointer has to come to a mark, as a share of the chart's width

export class Chart {
  /** @param {HTMLElement} root */
  constructor(root) {
    this.svg = part(root, "chart", SVGSVGElement);
    this.plot = part(root, "plot", SVGSVGElement);
    this.last = 1;
    /** @type {number[]} */
    this.marks = [];
  }

  /**
   * @param {number} last The largest x.
   * @param {number[]} [marks] The places that get a question mark.
   */
  setAxis(last, marks = []) {
    [this.last, this.marks] = [Math.max(last, 1), marks];
    this.plot.setAttribute("viewBox", `0 0 ${this.last} 1`);
    setText(part(this.svg, "last", SVGTextElement), String(last));
    const text = part(this.svg, "marks", SVGTextElement);
    text.setAttribute("x", marks.map((x) => `${(100 * x) / this.last}%`).join(" ") || "0");
    setText(text, "?".repeat(marks.length));
  }

  /**
   * @param {"solid" | "dashed" | "won" | "lost" | "cursor"} line
   * @param {number[][][]} strokes Each is a list of points, and a point is an x and a share.
   */
  draw(line, ...strokes) {
    const paths = strokes.map((points) =>
      points.map(([x, share], i) => `${i ? "L" : "M"}${x},${1 - share}`).join(""),
    );
    part(this.plot, line, SVGPathElement).setAttribute("d", paths.join(""));
  }

  /** @param {number} x */
  pointAt(x) {
    const ends = [0, 1].map((share) => [x, share]);
    this.draw("cursor", ends);
  }

  /**
   * Return the x that is under a pointer, or the nearest mark if that is close.
   * @param {MouseEvent} event
   */
  xUnder({ clientX }) {
    const { left, width } = part(this.svg, "grid", SVGPathElement).getBoundingClientRect();
    const x = (this.last * (clientX - left)) / width;
    const close = this.marks.filter((mark) => Math.abs(mark - x) < FINGER * this.last);
    return close.sort((a, b) => Math.abs(a - x) - Math.abs(b - x))[0] ?? Math.round(x);
  }
}
