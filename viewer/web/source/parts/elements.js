// Finding and making elements. Text always goes in as text, so that a label cannot become markup.

/**
 * Return the element that has `data-part="name"`.
 * @template {Element} T
 * @param {ParentNode} root
 * @param {string} name
 * @param {new () => T} type
 * @returns {T}
 */
export function part(root, name, type) {
  const found = root.querySelector(`[data-part="${name}"]`);
  if (!(found instanceof type)) throw new Error(`The page has no part called ${name}.`);
  return found;
}

/**
 * Set an element's text, unless it has that text already.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * Show one child of a part, and hide the others.
 * @param {ParentNode} root
 * @param {string} name
 * @param {number} place
 */
export function showOnly(root, name, place) {
  const children = [...part(root, name, Element).children];
  children.forEach((child, own) => child.toggleAttribute("hidden", own !== place));
}

/**
 * Call `action` when a button is pressed.
 * @param {ParentNode} root
 * @param {string} name
 * @param {() => void} action
 */
export function onPress(root, name, action) {
  const button = part(root, name, HTMLButtonElement);
  button.addEventListener("click", action);
  return button;
}

/**
 * Call `action` as a pointer presses or drags along an element. A finger that goes up or down is
 * scrolling, so a finger counts only when it taps or has gone sideways.
 * @param {Element} element
 * @param {(event: MouseEvent) => void} action
 */
export function onSlide(element, action) {
  let [x, y, isSliding] = [0, 0, false];
  const follow = (/** @type {Event} */ event) => {
    if (!(event instanceof PointerEvent) || !event.buttons) return;
    if (event.type === "pointerdown") [x, y, isSliding] = [event.x, event.y, false];
    const isSideways = Math.abs(event.x - x) > Math.max(12, 2 * Math.abs(event.y - y));
    isSliding ||= isSideways || event.pointerType !== "touch";
    if (isSliding) action(event);
  };
  for (const type of ["pointerdown", "pointermove"]) element.addEventListener(type, follow);
  element.addEventListener("click", (event) => event instanceof MouseEvent && action(event));
}

/**
 * Return a slider. Its parent takes the pointer, since a browser's own slider jumps at any touch.
 * @param {ParentNode} root
 * @param {string} name
 * @param {() => void} onInput
 */
export function slider(root, name, onInput) {
  const input = part(root, name, HTMLInputElement);
  input.addEventListener("input", onInput);
  onSlide(input.parentElement ?? input, ({ x }) => {
    const { left, width } = input.getBoundingClientRect();
    const before = input.value;
    input.valueAsNumber = Math.round((Number(input.max) * (x - left)) / width);
    if (input.value !== before) onInput();
  });
  return input;
}

/** @param {number} share */
export function percent(share) {
  return `${Math.round(100 * share)}%`;
}
