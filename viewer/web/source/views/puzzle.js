// A blunder as a puzzle: the viewer tries moves, and learns whether each holds.

/** @import { Blunder } from "../types.js" */
/** @import { Replay } from "../engine/replay.js" */
import { DOWN, STAY, UP } from "../engine/game.js";
import { verdictText } from "../engine/replay.js";
import { onPress, part, setText } from "../parts/elements.js";
import { MOVE_NAMES } from "../parts/inside.js";

export class Puzzle {
  /** @param {HTMLElement} root */
  constructor(root) {
    this.root = root;
    this.question = part(root, "question", HTMLElement);
    this.feedback = part(root, "feedback", HTMLElement);
    /** @type {{ replay: Replay, blunder: Blunder } | null} */
    this.asked = null;
    /** @type {number | null} The move to draw on the paddle. */
    this.shownMove = null;
    MOVE_NAMES.forEach((name, move) => onPress(root, name, () => this.attempt(move)));
    onPress(root, "answer", () => this.reveal());
  }

  /**
   * Set the puzzle of a frame, or put it away if that frame has no blunder.
   * @param {Replay} replay
   * @param {number} frame
   */
  show(replay, frame) {
    const blunder = replay.blunders.find((one) => one.frame === frame);
    this.asked = blunder ? { replay, blunder } : null;
    this.root.hidden = !blunder;
    this.shownMove = null;
    if (!blunder) return;
    const aim = blunder.kind === "attack" ? "keeps its sure win" : "avoids a sure loss";
    setText(this.question, `${replay.point.labels[0]} blundered here. Which move ${aim}?`);
    setText(this.feedback, "");
  }

  /** @param {number} move */
  attempt(move) {
    if (!this.asked) return;
    const { replay, blunder } = this.asked;
    const sure = replay.sureOf(blunder.frame, move);
    const verdict = sure ? verdictText(sure) : "open, with no proof for either side";
    const name = `“${MOVE_NAMES[move]}”`;
    const text = replay.holds(blunder, move)
      ? `✓ ${name} holds. After the best reply, the point is ${verdict}.`
      : `✗ ${name} does not hold. After the best reply, the point is ${verdict}. Try again.`;
    setText(this.feedback, text);
    this.shownMove = move;
  }

  reveal() {
    if (!this.asked) return;
    const { replay, blunder } = this.asked;
    const good = [STAY, UP, DOWN].filter((move) => replay.holds(blunder, move));
    const names = good.map((move) => `“${MOVE_NAMES[move]}”`).join(" or ");
    const played = MOVE_NAMES[replay.moves[0][blunder.frame]];
    setText(this.feedback, `It played “${played}”, and ${names} would have held.`);
    this.shownMove = good[0];
  }
}
