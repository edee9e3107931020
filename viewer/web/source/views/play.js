// Play: a person against one player, to a score.

/** @import { Data, Player } from "../types.js" */
import { STAY } from "../engine/game.js";
import { Match } from "../engine/match.js";
import { Clock } from "../parts/clock.js";
import { Controls } from "../parts/controls.js";
import { Court } from "../parts/court.js";
import { onPress, part, setText } from "../parts/elements.js";
import { Picker } from "../parts/picker.js";

/**
 * @typedef {object} Contest The match against one opponent.
 * @property {Match} match
 * @property {"ready" | "playing" | "paused" | "asking" | "over"} state It asks before a restart.
 * @property {string} [opponent] Once the match is over, whom it was against.
 */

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
      this.match.showPointTo(this.picker.seat),
    );
    /** @type {Map<Player, Contest>} Choosing another opponent keeps each match for later. */
    this.contests = new Map();
    this.button = onPress(root, "pause", () => this.toggle());
    this.restartButton = onPress(root, "restart", () => this.restart());
    for (const target of [this.court.canvas, ...root.querySelectorAll("[data-hold]")]) {
      target.addEventListener("pointerdown", () => this.playOn());
    }
  }

  get contest() {
    const contest = this.contests.get(this.picker.player) ?? this.newContest();
    this.contests.set(this.picker.player, contest);
    return contest;
  }

  get match() {
    return this.contest.match;
  }

  /** The person takes the side that the player did not train on. */
  get side() {
    return 1 - this.picker.seat.side;
  }

  /** @returns {Contest} */
  newContest() {
    const match = new Match(this.data.rules, (game) => {
      const own = this.controls.moveFor(game, this.side, true) ?? STAY;
      const other = this.picker.seat.move(game);
      return this.side ? [other, own] : [own, other];
    });
    return { match, state: "ready" };
  }

  /** Start again. If that would lose a score, it has to be asked for twice. */
  restart() {
    const { contest } = this;
    const isUnderWay = contest.state === "playing" || contest.state === "paused";
    if (isUnderWay && contest.match.score.some(Boolean)) contest.state = "asking";
    else this.contests.delete(this.picker.player);
  }

  /** Steering starts or resumes a match, and never wipes its result. */
  playOn() {
    if (this.contest.state !== "over") this.contest.state = "playing";
  }

  toggle() {
    if (this.contest.state === "over") this.restart();
    this.contest.state = this.contest.state === "playing" ? "paused" : "playing";
  }

  /** Pause, because the person is looking elsewhere. */
  leave() {
    for (const contest of this.contests.values()) {
      if (contest.state === "playing") contest.state = "paused";
    }
  }

  /** @param {KeyboardEvent} event */
  takeKey(event) {
    if (this.controls.takeKey(event)) {
      if (this.contest.state === "ready") this.playOn();
    } else if (event.code === "Space" || event.code === "KeyP") this.toggle();
    else if (event.code === "KeyR") this.restart();
    else return false;
    return true;
  }

  /** @param {number} milliseconds */
  update(milliseconds) {
    const { contest, match } = this;
    let frames = contest.state === "playing" ? this.clock.advance(milliseconds) : 0;
    while (frames-- > 0 && contest.state === "playing") {
      match.tick();
      const [left, right] = match.score;
      if (match.isBetweenPoints && left !== right && Math.max(left, right) >= +this.goal.value) {
        Object.assign(contest, { state: "over", opponent: this.picker.name });
      }
    }
    const opponent = contest.opponent ?? this.picker.name;
    const names = this.side ? [opponent, "You"] : ["You", opponent];
    this.court.write(names, match.score.join(" : "), this.banner());
    this.court.draw(match.sceneBefore, match.scene, this.clock.share);
    const words = { ready: "Start", playing: "Pause", paused: "Resume", over: "Play again" };
    setText(this.button, words[contest.state === "asking" ? "paused" : contest.state]);
    setText(this.restartButton, contest.state === "asking" ? "Sure?" : "Restart");
  }

  banner() {
    const { match, state, opponent } = this.contest;
    const [own, other] = [match.score[this.side], match.score[1 - this.side]];
    const winner = own > other ? "You win" : `${opponent} wins`;
    return {
      ready: `You have the ${this.side ? "right" : "left"} paddle.\nPress Space or tap to start.`,
      playing: "",
      paused: "Paused.\nPress Space or tap to go on.",
      asking: "Give up this match?\nPress Restart or R again if so, and Space or tap to go on.",
      over: `${winner}, ${Math.max(own, other)} to ${Math.min(own, other)}.`,
    }[state];
  }
}
