// A person's hands on the paddles: keys, a mouse, fingers on the court, and buttons under it.

/** @import { Game } from "../engine/game.js" */
import { DOWN, UP } from "../engine/game.js";
import { toward } from "../engine/seat.js";
import { part } from "./elements.js";

/** @type {Record<string, { side: number, move: number }>} */
const PADDLE_KEYS = {
  KeyW: { side: 0, move: UP },
  KeyS: { side: 0, move: DOWN },
  ArrowUp: { side: 1, move: UP },
  ArrowDown: { side: 1, move: DOWN },
};

/**
 * @typedef {object} Grip A key or a pointer that is held.
 * @property {number} side
 * @property {number} [move] The move that it asks for.
 * @property {number} [y] Or the height that it leads the paddle to.
 * @property {boolean} [isUsed] Whether a frame has obeyed it.
 * @property {boolean} [isReleased]
 */

export class Controls {
  /**
   * @param {HTMLElement} root
   * @param {boolean} followsMouse Whether a mouse steers without a button held.
   */
  constructor(root, followsMouse) {
    /** @type {Map<string | number, Grip>} */
    this.grips = new Map();
    this.listenToCourt(part(root, "court", HTMLCanvasElement), followsMouse);
    for (const button of root.querySelectorAll("button")) {
      if (button.dataset.hold) this.listenToButton(button, Number(button.dataset.hold));
    }
    addEventListener("keyup", (event) => this.release(event.code));
    addEventListener("pointercancel", (event) => this.release(event.pointerId));
    addEventListener("pointerup", (event) => this.release(event.pointerId));
    addEventListener("blur", () => this.grips.clear());
  }

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {boolean} followsMouse
   */
  listenToCourt(canvas, followsMouse) {
    /** @param {PointerEvent} event */
    const steer = (event) => {
      const box = canvas.getBoundingClientRect();
      const half = Number(event.clientX > box.left + box.width / 2);
      const side = this.grips.get(event.pointerId)?.side ?? half;
      const y = (256 * (event.clientY - box.top)) / box.height - 128;
      const name = followsMouse && event.pointerType === "mouse" ? "mouse" : event.pointerId;
      this.grip(name, { side, y });
    };
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      steer(event);
    });
    canvas.addEventListener("pointermove", (event) => {
      if (event.buttons || (followsMouse && event.pointerType === "mouse")) steer(event);
    });
  }

  /**
   * @param {HTMLButtonElement} button
   * @param {number} move
   */
  listenToButton(button, move) {
    button.addEventListener("pointerdown", (event) =>
      this.grip(event.pointerId, { side: 0, move }),
    );
    button.addEventListener("contextmenu", (event) => event.preventDefault());
  }

  /**
   * Take a key if it moves a paddle, and return whether it does.
   * @param {KeyboardEvent} event
   */
  takeKey({ code, repeat }) {
    if (code in PADDLE_KEYS && !repeat) this.grip(code, { ...PADDLE_KEYS[code] });
    return code in PADDLE_KEYS;
  }

  /**
   * @param {string | number} name
   * @param {Grip} grip
   */
  grip(name, grip) {
    // The newest grip comes last, and a mouse that lies still gives way to it.
    this.grips.delete(name);
    this.grips.delete("mouse");
    this.grips.set(name, grip);
  }

  /** @param {string | number} name */
  release(name) {
    const grip = this.grips.get(name);
    // A tap that is shorter than a frame still moves the paddle once.
    if (grip && !grip.isUsed) grip.isReleased = true;
    else this.grips.delete(name);
  }

  /**
   * Return the move that is asked of a paddle, or null if nothing holds it.
   * @param {Game} game
   * @param {number} side
   * @param {boolean} takesAll Whether the other side's keys and half of the court count too.
   */
  moveFor(game, side, takesAll) {
    const { y, vy, speed } = game.paddles[side];
    const inertia = game.rules.paddle_inertia;
    const stopsAt = y + (vy * inertia) / (1 - inertia);
    let move = null;
    for (const [name, grip] of this.grips) {
      if (grip.side !== side && !takesAll) continue;
      move = grip.move ?? toward((grip.y ?? y) - stopsAt, speed / 2);
      grip.isUsed = true;
      if (grip.isReleased) this.grips.delete(name);
    }
    return move;
  }
}
