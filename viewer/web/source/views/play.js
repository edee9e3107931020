// Play: a person against one player, to a score.

/** @import { Data } from "../types.js" */
import { STAY } from "../engine/game.js";
import { Match } from "../engine/match.js";
import { Clock } from "../parts/clock.js";
import { Controls } from "../parts/controls.js";
import { Court } from "../parts/court.js";
import { onPress, part, setText } from "../parts/elements.js";
import { Picker } from "../parts/picker.js";

export class PlayView {
  /**
   * @param {HTMLElement} root
   * @param {Data} data
   */
  constructor(root, data) {
    this.data = data;
    this.court = new Court(root);
    this.controls = new Controls(root, true);
    this.clock = new Clock(part(root, "speed", HTMLSelectElement));
    this.goal = part(root, "goal", HTMLSelectElement);
    const first = data.players.findIndex((player) => !player.reason);
    this.picker = new Picker(part(root, "opponent", HTMLElement), data, first, null, () =>
      this.restart(),
    );
    /** @type {"ready" | "playing" | "paused" | "over"} */
    this.state = "ready";
    this.match = this.newMatch();
    this.button = onPress(root, "pause", () => this.toggle());
    onPress(root, "restart", () => this.restart());
    this.goal.addEventListener("change", () => this.restart());
    this.court.canvas.addEventListener("pointerdown", () => {
      if (this.state !== "playing") this.toggle();
    });
    for (const button of root.querySelectorAll("[data-hold]")) {
      button.addEventListener("pointerdown", () => this.startIfReady());
    }
  }

  /** The person takes the side that the player did not train on. */
  get side() {
    return 1 - this.picker.seat.side;
  }

  newMatch() {
    return new Match(this.data.rules, (game) => {
      const own = this.controls.moveFor(game, this.side, true) ?? STAY;
      const other = this.picker.seat.move(game);
      return this.side ? [other, own] : [own, other];
    });
  }

  restart() {
    this.match = this.newMatch();
    this.state = "ready";
  }

  startIfReady() {
    if (this.state === "ready") this.toggle();
  }

  toggle() {
    if (this.state === "over") this.restart();
    this.state = this.state === "playing" ? "paused" : "playing";
    this.court.canvas.focus({ preventScroll: true });
  }

  /** Pause, because the person is looking elsewhere. */
  leave() {
    if (this.state === "playing") this.state = "paused";
  }

  /** @param {KeyboardEvent} event */
  takeKey(event) {
    if (this.controls.takeKey(event)) this.startIfReady();
    else if (event.code === "Space" || event.code === "KeyP") this.toggle();
    else if (event.code === "KeyR") this.restart();
    else return false;
    return true;
  }

  /** @param {number} milliseconds */
  update(milliseconds) {
    const { match } = this;
    let frames = this.state === "playing" ? this.clock.advance(milliseconds) : 0;
    while (frames-- > 0 && this.state === "playing") {
      match.tick();
      const isDecided = Math.max(...match.score) >= Number(this.goal.value);
      if (isDecided && match.isBetweenPoints) this.state = "over";
    }
    const names = this.side ? [this.picker.name, "You"] : ["You", this.picker.name];
    this.court.write(names, match.score.join(" : "), this.banner());
    this.court.draw(match.sceneBefore, match.scene, this.clock.share);
    const words = { ready: "Start", playing: "Pause", paused: "Resume", over: "Play again" };
    setText(this.button, words[this.state]);
  }

  banner() {
    const [own, other] = [this.match.score[this.side], this.match.score[1 - this.side]];
    const winner = own > other ? "You win" : `${this.picker.name} wins`;
    return {
      ready: `You have the ${this.side ? "right" : "left"} paddle.\nPress Space or tap to start.`,
      playing: "",
      paused: "Paused.\nPress Space or tap to go on.",
      over: `${winner}, ${Math.max(own, other)} to ${Math.min(own, other)}.\nPress Space or tap to play again.`,
    }[this.state];
  }
}
