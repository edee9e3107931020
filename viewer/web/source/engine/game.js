// One point of the game. Every operation is rounded to float32, so it equals the engine bit for bit.

/** @import { Rules } from "../types.js" */
import { mix, uniform } from "./random.js";

export const [STAY, UP, DOWN] = [0, 1, 2];
export const [LIVE, LEFT_WON, RIGHT_WON, DRAWN] = [0, 1, 2, 3];
export const [WALL, CONTACT, TOP_SPEED] = [124, 104, 16];
export const f32 = Math.fround;

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

export class Game {
  /**
   * Serve the point that `key` stands for.
   * @param {Rules} rules
   * @param {bigint} key
   */
  constructor(rules, key) {
    this.rules = rules;
    this.key = key;
    this.age = 0;
    this.status = LIVE;
    this.x = 0;
    this.y = f32(128 * uniform(key, 0) - 64);
    this.vx = uniform(key, 1) < 0.5 ? 3 : -3;
    this.vy = f32(f32(6 * uniform(key, 2)) - 3);
    const drawn = rules.drawn.map(([low, high, draw]) =>
      f32(f32(low) + f32(uniform(mix(key, 3), draw) * f32(f32(high) - f32(low)))),
    );
    this.speedUp = drawn[0];
    this.paddles = [0, 1].map((side) => ({
      y: 0,
      vy: 0,
      speed: drawn[1 + side],
      height: drawn[3 + side],
    }));
  }

  /**
   * Play one frame.
   * @param {number[]} moves The left paddle's move, and the right one's.
   */
  step(moves) {
    moves.forEach((move, side) => this.movePaddle(side, move));
    this.moveBall();
    this.age += 1;
    if (Math.abs(this.x) === CONTACT) this.meetPaddle(this.vx > 0 ? 1 : 0);
    if (this.status === LIVE && this.age >= this.rules.frame_limit) this.status = DRAWN;
  }

  /**
   * @param {number} side
   * @param {number} move
   */
  movePaddle(side, move) {
    const paddle = this.paddles[side];
    const inertia = f32(this.rules.paddle_inertia);
    const inside = f32(0.5 - f32(this.rules.paddle_overhang));
    const edge = f32(128 - f32(paddle.height * inside));
    let step = (Number(move === DOWN) - Number(move === UP)) * paddle.speed;
    if (inertia) step = f32(step + f32(inertia * f32(paddle.vy - step)));
    const y = clamp(f32(paddle.y + step), -edge, edge);
    paddle.vy = f32(y - paddle.y);
    paddle.y = y;
  }

  moveBall() {
    const line = this.vx > 0 ? CONTACT : -CONTACT;
    const share = f32(f32(line - this.x) / this.vx); // of this frame, until it reaches the line
    const y = f32(this.y + f32(this.vy * Math.min(share, 1)));
    const inside = clamp(y, -WALL, WALL);
    this.x = share <= 1 ? line : f32(this.x + this.vx);
    this.y = f32(inside + f32(inside - y));
    if (inside !== y) this.vy = -this.vy;
  }

  /** @param {number} side */
  meetPaddle(side) {
    const { rules } = this;
    const paddle = this.paddles[side];
    const offset = f32(f32(this.y - paddle.y) / f32(paddle.height / 2 + 4));
    if (Math.abs(offset) > 1) {
      this.status = RIGHT_WON - side;
      return;
    }
    const speed = Math.abs(this.vx);
    const faster = Math.min(f32(this.speedUp * speed), TOP_SPEED);
    const kept = f32(f32(f32(rules.slope_kept) * this.vy) / speed);
    const slope = f32(kept + f32(f32(rules.bend) * offset));
    this.vy = f32(clamp(slope, -f32(rules.top_slope), f32(rules.top_slope)) * faster);
    this.vx = side ? -faster : faster;
  }

  /**
   * Return the state observation: eight numbers, mirrored so that each side plays as the left.
   * @param {number} side
   */
  observe(side) {
    const [own, other, mirror] = [this.paddles[side], this.paddles[1 - side], 1 - 2 * side];
    const ball = [(this.x * mirror) / 128, this.y / 128, (this.vx * mirror) / 16, this.vy / 16];
    return Float32Array.of(...ball, own.y / 128, own.vy / 4, other.y / 128, other.vy / 4);
  }

  /**
   * Return a side's random number for the coming frame.
   * @param {number} side
   */
  luck(side) {
    return uniform(this.key, 8 + 2 * this.age + side);
  }
}
