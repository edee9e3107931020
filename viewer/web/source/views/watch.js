// Watch: any two players, with a look inside them. A person can take over either paddle.

/** @import { Data } from "../types.js" */
/** @import { Game } from "../engine/game.js" */
import { STAY } from "../engine/game.js";
import { Match } from "../engine/match.js";
import { Clock } from "../parts/clock.js";
import { Controls } from "../parts/controls.js";
import { Court } from "../parts/court.js";
import { onPress, part, setText } from "../parts/elements.js";
import { showInside } from "../parts/inside.js";
import { Picker } from "../parts/picker.js";

const HAND_BACK = 1000; // milliseconds after the last touch at which a player gets its paddle back
const INSIDE_PERIOD = 60; // milliseconds between updates of the numbers, so that they can be read

export class WatchView {
  /**
   * @param {HTMLElement} root
   * @param {Data} data
   */
  constructor(root, data) {
    this.data = data;
    this.court = new Court(root);
    this.controls = new Controls(root, false);
    this.clock = new Clock(part(root, "speed", HTMLSelectElement));
    this.pickers = ["left", "right"].map(
      (name, side) =>
        new Picker(part(root, name, HTMLElement), data, side, () => this.changePlayer(side)),
    );
    this.inside = part(root, "inside", HTMLElement);
    this.insideSwitch = part(root, "show-inside", HTMLInputElement);
    this.isPaused = false;
    this.time = 0;
    this.insideDue = 0;
    /** The time until which the person has each paddle. */
    this.takenUntil = [0, 0];
    this.match = this.newMatch();
    this.button = onPress(root, "pause", () => (this.isPaused = !this.isPaused));
    onPress(root, "restart", () => (this.match = this.newMatch()));
  }

  newMatch() {
    const moves = (/** @type {Game} */ game) => [0, 1].map((side) => this.moveOf(game, side));
    const match = new Match(this.data.rules, moves);
    for (const { seat } of this.pickers) match.showPointTo(seat);
    return match;
  }

  /**
   * The new player takes over this position, and the score starts again.
   * @param {number} side
   */
  changePlayer(side) {
    this.match.showPointTo(this.pickers[side].seat);
    this.match.resetScore();
    this.insideDue = 0;
  }

  /**
   * @param {Game} game
   * @param {number} side
   */
  moveOf(game, side) {
    // The player goes on deciding while a person has its paddle, so that its memory stays whole.
    const own = this.pickers[side].seat.move(game);
    const asked = this.controls.moveFor(game, side, false);
    if (asked !== null) this.takenUntil[side] = this.time + HAND_BACK;
    return this.time < this.takenUntil[side] ? (asked ?? STAY) : own;
  }

  leave() {
    this.controls.grips.clear();
  }

  /** @param {KeyboardEvent} event */
  takeKey(event) {
    if (event.code === "Space" || event.code === "KeyP") this.isPaused = !this.isPaused;
    else if (event.code === "KeyR") this.match = this.newMatch();
    else if (event.code === "KeyI") this.insideSwitch.click();
    else return this.controls.takeKey(event);
    return true;
  }

  /** @param {number} milliseconds */
  update(milliseconds) {
    const { match } = this;
    this.time += milliseconds;
    let frames = this.isPaused ? 0 : this.clock.advance(milliseconds);
    while (frames-- > 0) match.tick();
    const names = this.pickers.map(({ name }, side) =>
      this.time < this.takenUntil[side] ? "You" : name,
    );
    this.court.write(names, match.score.join(" : "));
    this.court.draw(match.sceneBefore, match.scene, this.clock.share);
    setText(this.button, this.isPaused ? "Resume" : "Pause");
    this.inside.hidden = !this.insideSwitch.checked;
    if (this.insideSwitch.checked && this.time >= this.insideDue) {
      this.insideDue = this.time + INSIDE_PERIOD;
      for (const { seat } of this.pickers) showInside(this.inside, seat);
    }
  }
}
