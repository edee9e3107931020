// The court and its scoreboard.

/** @import { Scene } from "../engine/match.js" */
import { part, setText } from "./elements.js";

const COLOURS = { court: "#10141c", net: "#343c4e", ball: "#ffffff", path: "#a0a8b8" };
const SIDE_COLOURS = ["#56b4e9", "#f0a032"];
const MOVE_SIGNS = ["■", "▲", "▼"]; // stay, up and down
const MOST_PIXELS = 1400;

export class Court {
  /** @param {HTMLElement} root */
  constructor(root) {
    this.canvas = part(root, "court", HTMLCanvasElement);
    this.names = ["left-name", "right-name"].map((name) => part(root, name, HTMLElement));
    this.score = part(root, "score", HTMLElement);
    this.banner = part(root, "banner", HTMLElement);
    this.context = /** @type {CanvasRenderingContext2D} */ (
      this.canvas.getContext("2d", { alpha: false })
    );
    this.pixels = 512;
    new ResizeObserver(([{ contentRect }]) => {
      this.pixels = Math.min(Math.round(contentRect.width * devicePixelRatio), MOST_PIXELS) || 512;
    }).observe(this.canvas);
  }

  /**
   * @param {string[]} names
   * @param {string} score
   * @param {string} [banner] Words to show over the court.
   */
  write(names, score, banner = "") {
    names.forEach((name, side) => setText(this.names[side], name));
    setText(this.score, score);
    setText(this.banner, banner);
  }

  /**
   * Draw the moment that is `share` of the way from one scene to the next.
   * @param {Scene} before
   * @param {Scene} [after]
   * @param {number} [share]
   */
  draw(before, after = before, share = 1) {
    const { canvas, context, pixels } = this;
    this.banner.classList.toggle("low", after.y < 0); // so that it never hides the ball
    if (canvas.width !== pixels) canvas.width = canvas.height = pixels;
    const between = (/** @type {number} */ from, /** @type {number} */ to) =>
      from + share * (to - from);
    context.setTransform(pixels / 256, 0, 0, pixels / 256, pixels / 2, pixels / 2);
    this.box(0, 0, 256, 256, COLOURS.court);
    for (let y = -120; y < 128; y += 16) this.box(0, y, 1.5, 8, COLOURS.net);
    for (const [x, y, width, height] of after.shapes ?? []) {
      this.box(x, y, width, height, COLOURS.path);
    }
    after.paddles.forEach(({ y, height }, side) => {
      const middle = between(before.paddles[side].y, y);
      this.box(side ? 112 : -112, middle, 8, height, SIDE_COLOURS[side]);
    });
    this.box(between(before.x, after.x), between(before.y, after.y), 8, 8, COLOURS.ball);
  }

  /**
   * Dot the ball's path until it is next returned, and outline where that is.
   * @param {Scene[]} coming The scenes from this one to the end of the point.
   */
  drawPath(coming) {
    const turn = coming.findIndex((scene) => scene.vx * coming[0].vx < 0);
    const scenes = turn < 0 ? coming : coming.slice(0, turn + 1);
    for (const { x, y } of scenes.slice(1, -1)) this.box(x, y, 1.2, 1.2, COLOURS.path);
    const { x, y } = scenes[scenes.length - 1];
    this.context.strokeStyle = COLOURS.path;
    this.context.lineWidth = 0.6;
    this.context.strokeRect(x - 4, y - 4, 8, 8);
  }

  /**
   * Draw a move on the left paddle: an arrow, or a square for staying.
   * @param {Scene} scene
   * @param {number} move
   */
  drawMove(scene, move) {
    const { context } = this;
    context.font = "8px sans-serif";
    context.textAlign = "center";
    context.textBaseline = "middle";
    context.fillStyle = COLOURS.court;
    context.fillText(MOVE_SIGNS[move], -112, scene.paddles[0].y);
  }

  /**
   * @param {number} x
   * @param {number} y
   * @param {number} width
   * @param {number} height
   * @param {string} colour
   */
  box(x, y, width, height, colour) {
    this.context.fillStyle = colour;
    this.context.fillRect(x - width / 2, y - height / 2, width, height);
  }
}
