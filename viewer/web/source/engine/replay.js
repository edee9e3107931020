// A recorded point, played again from its serve and its moves, with what is known of each frame.

/** @import { Data, Numbers, Point, Rules } from "../types.js" */
/** @import { Scene } from "./match.js" */
import { DOWN, Game, STAY, UP } from "./game.js";
import { sceneOf } from "./match.js";

const AT_ONCE = 10; // the verdict on a win that needs no more returns; each return takes off 1

/**
 * Put a verdict in words. Above 0 is a proven win, and below 0 a proven loss.
 * @param {number} verdict
 */
export function verdictText(verdict) {
  if (!verdict) return "open";
  const returns = AT_ONCE - Math.abs(verdict);
  const when = returns ? `within ${returns} return${returns > 1 ? "s" : ""}` : "on this flight";
  return `${verdict > 0 ? "won" : "lost"} ${when}`;
}

/**
 * Cut numbers into rows of one length.
 * @param {number[]} numbers
 * @param {number} width
 */
function rows(numbers, width) {
  const count = numbers.length / width;
  return Array.from({ length: count }, (_, row) => numbers.slice(row * width, (row + 1) * width));
}

/**
 * Return the scenes of a point that was recorded by its positions.
 * @param {Numbers} numbers
 * @param {number} frames
 * @returns {Scene[]}
 */
function unpacked(numbers, frames) {
  return rows([...numbers], numbers.length / (frames + 1)).map(([x, y, vx, vy, ...rest]) => {
    const paddles = [0, 1].map((side) => ({ y: rest[side], height: rest[2 + side] }));
    return { x, y, vx, vy, paddles, shapes: rows(rest.slice(4), 4) };
  });
}

export class Replay {
  /**
   * @param {Data} data
   * @param {Point} point
   */
  constructor({ rules, arrays }, point) {
    this.point = point;
    this.blunders = point.blunders ?? [];
    this.moves = point.moves.map((number) => arrays[number]);
    this.frames = this.moves[0].length;
    this.table = point.verdicts === undefined ? null : arrays[point.verdicts];
    const estimates = typeof point.chances === "number" ? arrays[point.chances] : null;
    /** The estimated chance of winning at each scene. */
    this.chances = estimates && [...estimates, (1 + point.result) / 2];
    /** The scene before each frame, and at the end. The reviewed player is on the left. */
    this.scenes =
      point.scenes === null ? this.playedAgain(rules) : unpacked(arrays[point.scenes], this.frames);
  }

  /** @param {Rules} rules */
  playedAgain(rules) {
    const { key, side } = this.point;
    const game = new Game(rules, BigInt(key));
    const scenes = [sceneOf(game, side)];
    for (let frame = 0; frame < this.frames; frame++) {
      game.step([this.moves[side][frame], this.moves[1 - side][frame]]);
      scenes.push(sceneOf(game, side));
    }
    return scenes;
  }

  /**
   * Return the verdict that a move makes sure of, whatever the opponent does.
   * @param {number} frame
   * @param {number} move
   */
  sureOf(frame, move) {
    const start = 9 * frame + 3 * move;
    return this.table ? Math.min(...this.table.subarray(start, start + 3)) : 0;
  }

  /**
   * Return what is proven at a scene: a win if some move keeps one, a loss if none avoids one.
   * @param {number} frame
   */
  verdictAt(frame) {
    if (frame === this.frames) return this.point.result * AT_ONCE;
    const best = Math.max(...[STAY, UP, DOWN].map((move) => this.sureOf(frame, move)));
    if (best >= 0 || !this.table) return best;
    // Every move can be punished. It is lost only if one reply punishes all three.
    const { table } = this;
    const against = (/** @type {number} */ reply) =>
      Math.max(...[STAY, UP, DOWN].map((move) => table[9 * frame + 3 * move + reply]));
    return Math.min(...[STAY, UP, DOWN].map(against), 0);
  }

  /**
   * Return the scenes from a frame to the end of its flight. No move changes the ball's path.
   * @param {number} frame
   */
  restOfFlight(frame) {
    const rest = this.scenes.slice(frame);
    const end = rest.findIndex((scene) => scene.vx * rest[0].vx < 0);
    return end < 0 ? rest : rest.slice(0, end + 1);
  }
}
