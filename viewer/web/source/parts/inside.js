// A look inside a player: what it sees, how likely each action is, and the value that it expects.

/** @import { Seat } from "../engine/seat.js" */
import { clamp } from "../engine/game.js";
import { part, percent, setText } from "./elements.js";

/**
 * Show a value in a bar, or hide the bar if there is none.
 * @param {HTMLElement} bar
 * @param {number | null} value
 */
function showBar(bar, value) {
  bar.hidden = value === null;
  if (value === null) return;
  bar.style.setProperty("--value", String(clamp(value, -1, 1)));
  const text = bar.matches(".signed") ? value.toFixed(2) : percent(value);
  setText(part(bar, "number", HTMLElement), text);
}

/**
 * Show a stack of images as one, the older ones dimmer.
 * @param {HTMLCanvasElement} canvas
 * @param {Float32Array[]} stack
 * @param {number} size
 */
function showImages(canvas, stack, size) {
  const picture = new ImageData(size, size);
  for (let i = 0; i < size * size; i++) {
    let grey = 0;
    for (let age = 0; age < stack.length; age++) {
      grey = Math.max(grey, stack[age][i] * (age === stack.length - 1 ? 1 : 0.4));
    }
    picture.data.fill(grey, 4 * i, 4 * i + 3)[4 * i + 3] = 255;
  }
  canvas.width = canvas.height = size;
  canvas.getContext("2d")?.putImageData(picture, 0, 0);
}

/**
 * @param {HTMLElement} cards Those of both sides.
 * @param {Seat} seat
 */
export function showInside(cards, { side, way, decision, sight: { stack } }) {
  if (!decision || !stack.length) return;
  const root = part(cards, side ? "inside-right" : "inside-left", HTMLElement);
  const { size, foresight } = way.sight;
  const canvas = part(root, "seen", HTMLCanvasElement);
  canvas.hidden = !size;
  if (size) showImages(canvas, stack, size);
  for (let column = 0; column < 8; column++) {
    const isUsed = !size && (way.uses?.includes(column) ?? true);
    const value = isUsed ? stack[stack.length - 1][column] : null;
    showBar(part(root, `state-${column}`, HTMLElement), value);
  }
  part(root, "foresight", HTMLElement).hidden = !foresight;
  decision.probabilities.forEach((probability, move) =>
    showBar(part(root, `move-${move}`, HTMLElement), probability),
  );
  part(root, "expects", HTMLElement).hidden = decision.value === null;
  showBar(part(root, "value", HTMLElement), decision.value);
}
