// Play: a person against one player, to a score.

/** @import { Data } from "../types.js" */
import { STAY } from "../engine/game.js";
import { Match } from "../engine/match.js";
import { Clock } from "../parts/clock.js";
import { Controls } from "../parts/controls.js";
import { Court } from "../parts/court.js";
import { onPress, part, setText } from "../parts/elements.js";
import { Picker } from "../parts/picker.js";

const COUNT_IN = 1500; // milliseconds from going on with a match to its next frame
const SLIP = 800; // milliseconds after a question or a result in which a press is taken for a slip

/**
 * @typedef {object} Contest The match against one player at one epoch.
 * @property {Match} match
 * @property {"ready" | "playing" | "paused" | "asking" | "over"} state It asks before a restart.
 * @property {number} wait The milliseconds left of a count-in, or in which a press is a slip.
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
    this.picker = new Picker(part(root, "opponent", HTMLElement), data, null, () =>
      this.match.showPointTo(this.picker.seat),
    );
    /** @type {Map<object, Contest>} Choosing another opponent keeps each match for later. */
    this.contests = new Map();
    this.button = onPress(root, "pause", () => {
      if (this.contest.state === "over") this.restart();
      this.toggle();
    });
    this.restartButton = onPress(root, "restart", () => this.restart());
    for (const target of [this.court.canvas, ...root.querySelectorAll("[data-hold]")]) {
      target.addEventListener("pointerdown", () => this.playOn());
    }
  }

  get contest() {
    const contest = this.contests.get(this.picker.stage) ?? this.newContest();
    this.contests.set(this.picker.stage, contest);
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
    return { match, state: "ready", wait: 0 };
  }

  /** Start again. If that would lose a score, it has to be asked for twice. */
  restart() {
    const { contest } = this;
    const isUnderWay = contest.state === "playing" || contest.state === "paused";
    if (isUnderWay && contest.match.score.some(Boolean)) {
      Object.assign(contest, { state: "asking", wait: SLIP });
    } else if (isUnderWay || contest.wait <= 0) this.contests.delete(this.picker.stage);
  }

  /** Steering starts or resumes a match, and never wipes its result. */
  playOn() {
    const { contest } = this;
    if (contest.state === "over" || contest.state === "playing") return;
    Object.assign(contest, { state: "playing", wait: contest.state === "ready" ? 0 : COUNT_IN });
    this.court.canvas.focus({ preventScroll: true });
  }

  toggle() {
    if (this.contest.state === "playing") this.contest.state = "paused";
    else this.playOn();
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
    contest.wait -= milliseconds;
    let frames =
      contest.state === "playing" && contest.wait <= 0 ? this.clock.advance(milliseconds) : 0;
    while (frames-- > 0 && contest.state === "playing") {
      match.tick();
      const [left, right] = match.score;
      if (match.isBetweenPoints && left !== right && Math.max(left, right) >= +this.goal.value) {
        Object.assign(contest, { state: "over", wait: 2 * SLIP });
      }
    }
    const opponent = this.picker.name;
    const names = this.side ? [opponent, "You"] : ["You", opponent];
    this.court.write(names, match.score.join(" : "), this.banner());
    this.court.draw(match.sceneBefore, match.scene, this.clock.share);
    const words = { ready: "Start", playing: "Pause", paused: "Resume", over: "Play again" };
    setText(this.button, words[contest.state === "asking" ? "paused" : contest.state]);
    setText(this.restartButton, contest.state === "asking" ? "Sure?" : "Restart");
  }

  banner() {
    const { match, state, wait } = this.contest;
    const [own, other] = [match.score[this.side], match.score[1 - this.side]];
    const winner = own > other ? "You win" : `${this.picker.name} wins`;
    return {
      ready: `You have the ${this.side ? "right" : "left"} paddle.\nPress Space or tap to start.`,
      playing: wait > 0 ? String(Math.ceil((3 * wait) / COUNT_IN)) : "",
      paused: "Paused.\nPress Space or tap to go on.",
      asking: "Give up this match?\nPress Restart or R again if so, and Space or tap to go on.",
      over: `${winner}, ${Math.max(own, other)} to ${Math.min(own, other)}.\nPress R or Play again for another.`,
    }[state];
  }
}
