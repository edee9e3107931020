// The shape of the data that Python puts in a page. A number that stands for an array is its place
// in `Data.arrays`.

/** @typedef {Int32Array | Float32Array | Float64Array} Numbers */

/**
 * @typedef {object} Rules
 * @property {number} frame_limit
 * @property {number} paddle_inertia
 * @property {number} paddle_overhang
 * @property {number} slope_kept
 * @property {number} bend
 * @property {number} top_slope
 * @property {number[][]} drawn For the speed-up, the paddles' speeds and then their heights: the
 *   least value, the most, and which of the serve's random numbers chooses between them.
 */

/**
 * @typedef {object} Vision How a player sees the court.
 * @property {number} size The width of its images, or 0 if it sees the state.
 * @property {number} stack
 * @property {number} delay
 * @property {string[]} hidden
 * @property {number} noise
 * @property {number} flicker
 * @property {string[]} hidden_afterwards What a transform hides, after the handicaps.
 * @property {boolean} foresight
 */

/**
 * @typedef {object} Way A way of playing, by a script or by a network for each side.
 * @property {number} frameskip
 * @property {number} sticky
 * @property {Vision} sight
 * @property {number[]} [uses] The values of the state that it goes by, if it ignores the others.
 * @property {string} [script]
 * @property {number[]} [networks]
 * @property {"greedy" | "softmax" | number} [exploration] A number is ε.
 * @property {boolean} [scores_are_values]
 */

/**
 * @typedef {object} Player
 * @property {string} label
 * @property {number} side The side on which it trained.
 * @property {{ epoch: number | null, way: Way }[]} stages Its saved epochs, oldest first.
 */

/**
 * @typedef {object} Blunder
 * @property {number} frame The frame of the decision.
 * @property {string} question
 * @property {string[]} outcomes What stay, up and down would have led to, in words.
 * @property {string} answer
 * @property {number} better A move that would have held.
 * @property {string} mistake Its kind of mistake.
 * @property {number} clarity The higher, the better an example it is.
 */

/**
 * @typedef {object} Point A recorded point. The reviewed player is first, and on the left.
 * @property {string[]} labels
 * @property {number} result 1 for a win, 0 for a draw and -1 for a loss.
 * @property {number} frames There is a scene before each frame, and one at the end.
 * @property {number} scenes The numbers of each scene in turn: the ball's x, y, vx and vy, the
 *   paddles' places and heights, and four for each shape.
 * @property {Blunder[]} blunders
 * @property {number[]} proven Any verdict at each scene: above 0 for a win, and below 0 for a loss.
 * @property {Record<number, string>} meanings Each of those verdicts in words.
 * @property {number[]} chances Any estimate of the chance of winning at each scene.
 */

/** @typedef {{ at: number, length: number } | { table: number }} Operand */

/**
 * @typedef {object} Step
 * @property {string} operator
 * @property {Operand[]} operands
 * @property {Operand} result
 * @property {boolean} single Whether the result is rounded to float32.
 * @property {number} [width] How many values go into each value of the result.
 * @property {number} [batch]
 */

/**
 * @typedef {object} Program The steps of a network. A run's epochs share one.
 * @property {number} size
 * @property {Operand[]} inputs The observation and, if the network has one, its memory.
 * @property {Operand[]} outputs The scores, and the next memory.
 * @property {number[]} places The address of each constant.
 * @property {Step[]} steps
 */

/**
 * @typedef {object} Data
 * @property {Rules} rules
 * @property {Player[]} players
 * @property {Point[]} points
 * @property {Program[]} programs
 * @property {{ program: number, constants: number[], example: number[] }[]} networks
 * @property {number | null} normals The table from which noise is drawn.
 * @property {Numbers[]} arrays
 */

export {};
