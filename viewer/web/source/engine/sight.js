// What a player sees of a game: the state or an image, through its handicaps, in a stack.

/** @import { Vision } from "../types.js" */
/** @import { Game } from "./game.js" */
import { clamp, f32 } from "./game.js";
import { Purpose, frameKey, normals, uniform } from "./random.js";

/** @type {Record<string, number[]>} */
const HIDDEN_COLUMNS = { velocities: [2, 3, 5, 7], opponent: [6, 7] };

/**
 * Add to each pixel its share of a rectangle, which is 8 wide and given by its centre.
 * @param {Float32Array} image
 * @param {number} size
 * @param {number} x
 * @param {number} y
 * @param {number} height
 */
function addBox(image, size, x, y, height) {
  const scale = size / 256;
  const [left, right] = [(x - 4 + 128) * scale, (x + 4 + 128) * scale];
  const [top, bottom] = [(y - height / 2 + 128) * scale, (y + height / 2 + 128) * scale];
  for (let row = Math.max(Math.trunc(top), 0); row < Math.min(bottom, size); row++) {
    const tall = Math.min(bottom, row + 1) - Math.max(top, row);
    for (let column = Math.max(Math.trunc(left), 0); column < Math.min(right, size); column++) {
      const wide = Math.min(right, column + 1) - Math.max(left, column);
      const at = row * size + column;
      image[at] = Math.min(image[at] + Math.trunc(255 * tall * wide + 0.5), 255);
    }
  }
}

/**
 * Blank some things in a state, or in an image if `size` is not 0.
 * @param {Float32Array} values
 * @param {number} size
 * @param {string[]} things
 */
function hideThings(values, size, things) {
  for (const thing of things) {
    if (!size) HIDDEN_COLUMNS[thing].forEach((column) => (values[column] = 0));
    for (let row = 0; row < size; row++) {
      values.fill(0, row * size + Math.floor((size * 236) / 256), (row + 1) * size);
    }
  }
}

export class Sight {
  /**
   * @param {Vision} vision
   * @param {number} side
   * @param {ArrayLike<number>} normalTable
   */
  constructor(vision, side, normalTable) {
    this.vision = vision;
    this.side = side;
    this.normalTable = normalTable;
    /** @type {Float32Array[]} The true states of the last frames, oldest first. */
    this.past = [];
    /** @type {Float32Array[]} What was seen at the last decisions, oldest first. */
    this.stack = [];
  }

  /**
   * Note the present frame. A delayed player sees it later.
   * @param {Game} game
   */
  follow(game) {
    if (game.age === 0) [this.past, this.stack] = [[], []];
    this.past.push(game.observe(this.side));
    if (this.past.length > this.vision.delay + 1) this.past.shift();
  }

  /**
   * Return the observation for a decision, as one flat array.
   * @param {Game} game
   */
  look(game) {
    const newest = this.perceive(game);
    this.stack = this.stack.length
      ? [...this.stack.slice(1), newest]
      : Array(this.vision.stack).fill(newest);
    const obs = new Float32Array(newest.length * this.stack.length);
    this.stack.forEach((one, age) => obs.set(one, age * newest.length));
    return obs;
  }

  /** @param {Game} game */
  perceive(game) {
    const { size, hidden, noise, flicker } = this.vision;
    const { side } = this;
    const seen = size ? this.imageOf(this.past[0], game) : this.past[0].slice();
    hideThings(seen, size, hidden);
    if (noise) {
      const key = frameKey(BigInt.asUintN(64, ~game.key), Purpose.NOISE, side, game.age);
      normals(key, seen.length, this.normalTable).forEach((normal, i) => {
        const change = f32(f32(noise) * normal);
        seen[i] = size ? Math.trunc(clamp(seen[i] + 255 * change + 0.5, 0, 255)) : seen[i] + change;
      });
    }
    if (flicker && uniform(frameKey(game.key, Purpose.FLICKER, side, game.age), 0) < f32(flicker)) {
      seen.fill(0);
    }
    hideThings(seen, size, this.vision.hidden_afterwards);
    return seen;
  }

  /**
   * @param {Float32Array} state
   * @param {Game} game
   */
  imageOf(state, game) {
    const { size } = this.vision;
    const image = new Float32Array(size * size);
    addBox(image, size, 128 * state[0], 128 * state[1], 8);
    addBox(image, size, -112, 128 * state[4], game.paddles[this.side].height);
    addBox(image, size, 112, 128 * state[6], game.paddles[1 - this.side].height);
    return image;
  }
}
