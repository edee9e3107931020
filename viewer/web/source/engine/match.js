// Points one after another, with a score and a short rest around each.

/** @import { Rules } from "../types.js" */
/** @import { Seat } from "./seat.js" */
import { DRAWN, Game, LEFT_WON, LIVE, WALL } from "./game.js";
import { freshKey, mix } from "./random.js";

const REST_BEFORE = 20; // frames for which a serve is shown before it is played
const REST_AFTER = 25;

/**
 * @typedef {object} Scene One moment, as it is drawn.
 * @property {number} x
 * @property {number} y
 * @property {number} vx
 * @property {number} vy
 * @property {{ y: number, height: number }[]} paddles
 * @property {number[][]} [shapes] A variant's rectangles, each as x, y, width and height.
 */

/**
 * @param {Game} game
 * @returns {Scene}
 */
function sceneOf({ x, y, vx, vy, paddles }) {
  return { x, y, vx, vy, paddles: paddles.map(({ y, height }) => ({ y, height })) };
}

/**
 * Return the next scene of a missed ball, which flies on past the paddle.
 * @param {Scene} scene
 * @returns {Scene}
 */
function flownOn(scene) {
  const y = scene.y + scene.vy;
  const bounce = Math.abs(y) > WALL ? { y: Math.sign(y) * 2 * WALL - y, vy: -scene.vy } : { y };
  return { ...scene, x: scene.x + scene.vx, ...bounce };
}

export class Match {
  /**
   * @param {Rules} rules
   * @param {(game: Game) => number[]} chooseMoves
   */
  constructor(rules, chooseMoves) {
    this.rules = rules;
    this.chooseMoves = chooseMoves;
    this.stream = freshKey();
    this.serves = 0;
    this.score = [0, 0];
    this.rest = REST_BEFORE;
    this.game = new Game(rules, mix(this.stream, 0));
    /** @type {number[][]} Both sides' moves in the present point. */
    this.moves = [];
    this.pointCounts = true;
    this.scene = sceneOf(this.game);
    this.sceneBefore = this.scene;
  }

  /**
   * Show the present point to a player who joins it, as if it had been there from the serve.
   * @param {Seat} seat
   */
  showPointTo(seat) {
    const game = new Game(this.rules, this.game.key);
    if (!this.moves.length) seat.move(game);
    for (const moves of this.moves) {
      seat.move(game);
      game.step(moves);
    }
  }

  /** Go back to 0 : 0. A point that is under way belongs to the old score. */
  resetScore() {
    this.score = [0, 0];
    this.pointCounts = this.moves.length === 0;
  }

  /** Whether a point has ended, and its ball has had time to leave the court. */
  get isBetweenPoints() {
    return this.game.status !== LIVE && this.rest === 0;
  }

  /** Let one frame pass. */
  tick() {
    const { game } = this;
    this.sceneBefore = this.scene;
    if (this.rest > 0) {
      this.rest -= 1;
      if (game.status !== LIVE && game.status !== DRAWN) this.scene = flownOn(this.scene);
    } else if (game.status === LIVE) {
      const moves = this.chooseMoves(game);
      this.moves.push(moves);
      game.step(moves);
      this.scene = sceneOf(game);
      if (game.status !== LIVE) this.endPoint();
    } else {
      this.serves += 1;
      [this.moves, this.pointCounts] = [[], true];
      this.game = new Game(this.rules, mix(this.stream, this.serves));
      this.sceneBefore = this.scene = sceneOf(this.game);
      this.rest = REST_BEFORE;
    }
  }

  endPoint() {
    const { status } = this.game;
    if (status !== DRAWN && this.pointCounts) this.score[status - LEFT_WON] += 1;
    this.rest = REST_AFTER;
  }
}
