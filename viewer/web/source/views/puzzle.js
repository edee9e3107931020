// A blunder as a puzzle: the viewer tries moves, and learns whether each holds.

/** @import { Blunder } from "../types.js" */
import { DOWN, STAY, UP } from "../engine/game.js";
import { onPress, part, setText } from "../parts/elements.js";

const MOVE_NAMES = ["stay", "up", "down"];
const AT_ONCE = 10; // the verdict on a win that needs no more returns; each return takes off 1

/**
 * Put a verdict in words. Above 0 is a proven win, and below 0 a proven loss.
 * @param {number} verdict
 */
export function verdictText(verdict) {
  if (!verdict) return "open";
  const returns = AT_ONCE - Math.abs(verdict);
  const when = returns ? `within ${returns} return${returns > 1 ? "s" : ""}` : "on this flight";
  return `${verdict > 0 ? "won" : "lost"} ${when}`;
}

/**
 * Return whether a move would have kept the win, or avoided the loss.
 * @param {Blunder} blunder
 * @param {number} move
 */
function holds({ verdicts, kind }, move) {
  return verdicts[move] >= (kind === "attack" ? 1 : 0);
}

/** @param {Blunder} blunder */
function heldFor({ held }) {
  return held > 1 ? `, held for ${held} frames,` : "";
}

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
      ...MOVE_NAMES.map((name, move) => onPress(root, name, () => this.attempt(move))),
      onPress(root, "answer", () => this.reveal()),
    ];
  }

  /**
   * Set the puzzle of a frame, if that frame has a blunder.
   * @param {(Blunder & { point: number }) | undefined} blunder
   * @param {number} place Its place among all the page's blunders.
   * @param {number} result That of its point.
   */
  show(blunder, place, result) {
    this.asked = blunder;
    this.shownMove = null;
    for (const button of this.buttons) button.disabled = !blunder;
    if (!blunder) {
      const where = `These points have ${this.count}. Go to one, and find the better move.`;
      return setText(this.words, `A blunder throws away a sure win or the point. ${where}`);
    }
    const ending = ["was lost", "was drawn", "was still won"][result + 1];
    const title = `Blunder ${place + 1} of ${this.count}, in point ${blunder.point + 1}`;
    const aim = blunder.kind === "attack" ? "keeps the win" : "saves it";
    const question = `Which move${heldFor(blunder)} ${aim}?`;
    setText(this.words, `${title}: ${blunder.cost}. The point ${ending}. ${question}`);
  }

  bringIntoView() {
    if (!this.asked) return;
    this.root.parentElement?.scrollTo(0, 0);
    this.root.closest(".view")?.scrollIntoView({ block: "start" });
  }

  /** @param {number} move */
  attempt(move) {
    if (!this.asked) return;
    const sure = this.asked.verdicts[move];
    const verdict = sure ? verdictText(sure) : "open, with no proof for either side";
    const [mark, result] = holds(this.asked, move) ? ["✓", "works"] : ["✗", "fails"];
    const text = `${mark} “${MOVE_NAMES[move]}”${heldFor(this.asked)} ${result}.`;
    setText(this.words, `${text} After that and the best reply, the point is ${verdict}.`);
    this.bringIntoView();
    this.shownMove = move;
  }

  reveal() {
    const blunder = this.asked;
    if (!blunder) return;
    const good = [STAY, UP, DOWN].filter((move) => holds(blunder, move));
    const names = good.map((move) => `“${MOVE_NAMES[move]}”`).join(" or ");
    setText(this.words, `It chose “${MOVE_NAMES[blunder.action]}”, and ${names} would have held.`);
    this.shownMove = good[0];
    this.bringIntoView();
  }
}
