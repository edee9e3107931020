// A blunder as a puzzle: the viewer tries moves, and learns whether each holds.

/** @import { Blunder } from "../types.js" */
import { onPress, part, setText } from "../parts/elements.js";

export class Puzzle {
  /**
   * @param {HTMLElement} root
   * @param {number} count How many blunders the page has.
   */
  constructor(root, count) {
    this.root = root;
    this.count = count;
    this.words = part(root, "words", HTMLElement);
    /** @type {Blunder | undefined} */
    this.asked = undefined;
    /** @type {number | null} The move to draw on the paddle. */
    this.shownMove = null;
    this.buttons = [
      ...["stay", "up", "down"].map((name, move) => onPress(root, name, () => this.attempt(move))),
      onPress(root, "answer", () => this.reveal()),
    ];
  }

  /**
   * Set the puzzle of a frame, if that frame has a blunder.
   * @param {(Blunder & { point: number }) | undefined} blunder
   * @param {number} place Its place among all the page's blunders.
   */
  show(blunder, place) {
    this.asked = blunder;
    this.shownMove = null;
    for (const button of this.buttons) button.disabled = !blunder;
    if (!blunder) {
      const where = `These points have ${this.count}. Go to one, and find the better move.`;
      return setText(this.words, `A blunder throws away a sure win or the point. ${where}`);
    }
    const title = `Blunder ${place + 1} of ${this.count}, in point ${blunder.point + 1}`;
    setText(this.words, `${title}: ${blunder.question}`);
  }

  bringIntoView() {
    if (!this.asked) return;
    this.root.parentElement?.scrollTo(0, 0);
    this.root.closest(".view")?.scrollIntoView({ block: "start" });
  }

  /** @param {number} move */
  attempt(move) {
    if (!this.asked) return;
    setText(this.words, this.asked.outcomes[move]);
    this.shownMove = move;
    this.bringIntoView();
  }

  reveal() {
    if (!this.asked) return;
    setText(this.words, this.asked.answer);
    this.shownMove = this.asked.better;
    this.bringIntoView();
  }
}
