// A look inside a player: what it sees, how likely each action is, and the value that it expects.

/** @import { Seat } from "../engine/seat.js" */
import { clamp } from "../engine/game.js";
import { addElement, percent, setText } from "./elements.js";

const STATE_NAMES = [
  "ball x",
  "ball y",
  "ball vx",
  "ball vy",
  "own y",
  "own vy",
  "other y",
  "other vy",
];
export const MOVE_NAMES = ["stay", "up", "down"];

/**
 * Add a named bar, and return a function that sets it.
 * @param {HTMLElement} parent
 * @param {string} name
 * @param {boolean} isSigned Whether it runs from -1 to 1, and not from 0 to 1.
 */
function addBar(parent, name, isSigned) {
  const row = addElement(parent, "div", isSigned ? "bar signed" : "bar");
  addElement(row, "span", "", name);
  const fill = addElement(addElement(row, "span", "track"), "i");
  const number = addElement(row, "span", "number");
  return (/** @type {number} */ value) => {
    fill.style.transform = `scaleX(${clamp(value, -1, 1)})`;
    setText(number, isSigned ? value.toFixed(2) : percent(value));
  };
}

/**
 * Add a picture, and return a function that shows a stack of images in it, the older ones dimmer.
 * @param {HTMLElement} parent
 * @param {number} size
 */
function addPicture(parent, size) {
  const canvas = addElement(parent, "canvas", "seen");
  canvas.width = canvas.height = size;
  canvas.setAttribute("role", "img");
  canvas.setAttribute("aria-label", "The image that the network sees");
  const picture = new ImageData(size, size);
  return (/** @type {Float32Array[]} */ stack) => {
    for (let i = 0; i < size * size; i++) {
      let grey = 0;
      for (let age = 0; age < stack.length; age++) {
        grey = Math.max(grey, stack[age][i] * (age === stack.length - 1 ? 1 : 0.4));
      }
      picture.data.fill(grey, 4 * i, 4 * i + 3)[4 * i + 3] = 255;
    }
    canvas.getContext("2d")?.putImageData(picture, 0, 0);
  };
}

/**
 * @param {HTMLElement} parent
 * @param {number[]} [columns] The values of the state to show.
 */
function addStateBars(parent, columns = [...STATE_NAMES.keys()]) {
  const bars = columns.map((column) => addBar(parent, STATE_NAMES[column], true));
  return (/** @type {Float32Array[]} */ stack) =>
    bars.forEach((set, place) => set(stack[stack.length - 1][columns[place]]));
}

/**
 * Fill `root` with a seat's panel, and return a function that brings it up to date.
 * @param {HTMLElement} root
 * @param {Seat} seat
 */
export function insidePanel(root, seat) {
  const { size, foresight } = seat.way.sight;
  root.replaceChildren();
  addElement(root, "h3", "", seat.side ? "Uses, mirrored" : "Uses");
  const showSeen = size ? addPicture(root, size) : addStateBars(root, seat.way.uses);
  if (foresight) addElement(root, "p", "hint", "It also gets inputs worked out from the rules.");
  addElement(root, "h3", "", "Does");
  const actions = MOVE_NAMES.map((name) => addBar(root, name, false));
  const expects = addElement(root, "div");
  addElement(expects, "h3", "", "Expects");
  const showValue = addBar(expects, "value", true);
  expects.hidden = true;
  return () => {
    const { decision, sight } = seat;
    if (!decision || !sight.stack.length) return;
    showSeen(sight.stack);
    actions.forEach((set, action) => set(decision.probabilities[action]));
    expects.hidden = decision.value === null;
    showValue(decision.value ?? 0);
  };
}
