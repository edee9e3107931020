// A player on one side of a game: when it decides, what it chooses, and what its paddle then does.

/** @import { Data, Way } from "../types.js" */
/** @import { Game } from "./game.js" */
import { CONTACT, DOWN, STAY, UP, WALL, f32 } from "./game.js";
import { Network } from "./network.js";
import { Purpose, frameKey, uniform } from "./random.js";
import { Sight } from "./sight.js";

const MASKED = -1e9; // a score this low rules its action out

/**
 * @typedef {object} Decision
 * @property {number} action
 * @property {number[]} probabilities Those of stay, up and down.
 * @property {number | null} value
 */

/**
 * Return the move that closes a gap, unless the gap is within `slack`.
 * @param {number} gap
 * @param {number} slack
 */
export function toward(gap, slack) {
  if (gap < -slack) return UP;
  return gap > slack ? DOWN : STAY;
}

/**
 * Return the y at which an approaching ball will arrive, or else the middle.
 * @param {Float32Array} obs
 */
function predictedY(obs) {
  const [x, y, vx, vy] = [128 * obs[0], 128 * obs[1], 16 * obs[2], 16 * obs[3]];
  if (!(vx < 0)) return 0;
  const unfolded = f32(f32(y + f32(f32(vy * f32(-CONTACT - x)) / vx)) - WALL);
  const folded = f32(unfolded - f32(Math.floor(f32(unfolded / (4 * WALL))) * 4 * WALL));
  return f32(Math.abs(f32(folded - 2 * WALL)) - WALL);
}

/**
 * @param {Way} way
 * @param {Float32Array} obs
 * @param {number} luck
 * @returns {Decision}
 */
function followScript({ script, frameskip }, obs, luck) {
  if (script === "random") {
    return { action: Math.floor(3 * luck), probabilities: [1 / 3, 1 / 3, 1 / 3], value: null };
  }
  const target = script === "tracker" ? 128 * obs[1] : predictedY(obs);
  const action = toward(f32(target - 128 * obs[4]), 2 * frameskip);
  return { action, probabilities: [STAY, UP, DOWN].map((one) => +(one === action)), value: null };
}

/**
 * @param {Way} way
 * @param {Float64Array} outputs
 * @param {number} luck
 * @returns {Decision}
 */
function pickByScores({ exploration, scores_are_values }, outputs, luck) {
  const scores = [...outputs.subarray(0, 3)];
  const top = Math.max(...scores);
  const best = Math.max(scores.indexOf(top), STAY);
  const odds = scores.map((score) => Math.exp(score - top));
  const softmax = odds.map((one) => one / (odds[0] + odds[1] + odds[2]));
  const epsilon = typeof exploration === "number" ? exploration : 0;
  let action = best;
  if (exploration === "softmax") {
    action = Number(luck >= softmax[0]) + Number(luck >= softmax[0] + softmax[1]);
  } else if (luck < epsilon) {
    const drawn = Math.floor((3 * luck) / epsilon);
    if (scores[drawn] > MASKED) action = drawn;
  }
  const greedy = scores.map((_, one) => (one === best ? 1 - epsilon : 0) + epsilon / 3);
  const probabilities = exploration === "softmax" ? softmax : greedy;
  return { action, probabilities, value: scores_are_values ? top : (outputs[3] ?? null) };
}

export class Seat {
  /**
   * @param {Data} data
   * @param {Way} way
   * @param {number} side
   */
  constructor(data, way, side) {
    this.side = side;
    this.way = way;
    this.sight = new Sight(way.sight, side, data.normals === null ? [] : data.arrays[data.normals]);
    this.network = way.networks && new Network(data, way.networks[side]);
    /** @type {Float64Array | undefined} */
    this.memory = undefined;
    /** @type {Decision | null} */
    this.decision = null;
    this.lastMove = STAY;
  }

  /**
   * Return the paddle's move for the coming frame. Call this once on every frame.
   * @param {Game} game
   */
  move(game) {
    const { way, side } = this;
    if (game.age === 0) [this.memory, this.lastMove] = [undefined, STAY];
    this.sight.follow(game);
    if (game.age % way.frameskip === 0 || !this.decision) this.decision = this.decide(game);
    const sticks =
      way.sticky && uniform(frameKey(game.key, Purpose.STICKY, side, game.age), 0) < way.sticky;
    if (!sticks) this.lastMove = this.decision.action;
    return this.lastMove;
  }

  /** @param {Game} game */
  decide(game) {
    const [obs, luck] = [this.sight.look(game), game.luck(this.side)];
    if (!this.network) return followScript(this.way, obs, luck);
    const [outputs, memory] = this.network.run(obs, this.memory);
    this.memory = memory;
    return pickByScores(this.way, outputs, luck);
  }
}
