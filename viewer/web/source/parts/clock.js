// Frames by the clock, so that the game runs at the same speed on any screen.

const LONGEST_GAP = 250; // milliseconds; a longer stall is not made up for

export class Clock {
  /** @param {HTMLSelectElement} speed Its value is the frames per second. */
  constructor(speed) {
    this.speed = speed;
    /** How far the present frame has got, from 0 to 1. */
    this.share = 0;
  }

  /**
   * Return how many whole frames are due.
   * @param {number} milliseconds The time since the last call.
   */
  advance(milliseconds) {
    this.share += (Math.min(milliseconds, LONGEST_GAP) * Number(this.speed.value)) / 1000;
    const frames = Math.floor(this.share);
    this.share -= frames;
    return frames;
  }
}
