// The arithmetic of a network, under torch's names. True and false are 1 and 0.

/**
 * Return the error function to within 1.5e-7 (Abramowitz and Stegun, 7.1.26).
 * @param {number} x
 */
function erf(x) {
  const t = 1 / (1 + 0.3275911 * Math.abs(x));
  const terms = [1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592];
  return Math.sign(x) * (1 - terms.reduce((sum, term) => (sum + term) * t, 0) * Math.exp(-x * x));
}

/** @type {Record<string, (a: number, b: number, c: number) => number | boolean>} */
export const ELEMENTWISE = {
  copy: (a) => a,
  abs: Math.abs,
  neg: (a) => -a,
  sign: Math.sign,
  floor: Math.floor,
  ceil: Math.ceil,
  trunc: Math.trunc,
  round: (a) => (Math.abs(a % 1) === 0.5 ? 2 * Math.round(a / 2) : Math.round(a)),
  sqrt: Math.sqrt,
  rsqrt: (a) => 1 / Math.sqrt(a),
  reciprocal: (a) => 1 / a,
  exp: Math.exp,
  expm1: Math.expm1,
  log: Math.log,
  log1p: Math.log1p,
  log2: Math.log2,
  sin: Math.sin,
  cos: Math.cos,
  tan: Math.tan,
  atan: Math.atan,
  atan2: Math.atan2,
  tanh: Math.tanh,
  sigmoid: (a) => 1 / (1 + Math.exp(-a)),
  relu: (a) => Math.max(a, 0),
  erf,
  isnan: Number.isNaN,
  add: (a, b) => a + b,
  sub: (a, b) => a - b,
  mul: (a, b) => a * b,
  div: (a, b) => a / b,
  pow: Math.pow,
  remainder: (a, b) => a - b * Math.floor(a / b),
  fmod: (a, b) => a % b,
  minimum: (a, b) => Math.min(a, b),
  maximum: (a, b) => Math.max(a, b),
  eq: (a, b) => a === b,
  ne: (a, b) => a !== b,
  lt: (a, b) => a < b,
  le: (a, b) => a <= b,
  gt: (a, b) => a > b,
  ge: (a, b) => a >= b,
  logical_and: (a, b) => a !== 0 && b !== 0,
  logical_or: (a, b) => a !== 0 || b !== 0,
  logical_xor: (a, b) => (a !== 0) !== (b !== 0),
  logical_not: (a) => a === 0,
  where: (a, b, c) => (a ? b : c),
};

/** @param {Float64Array} row */
const sumOf = (row) => row.reduce((a, b) => a + b, 0);
/** @param {Float64Array} row */
const mostOf = (row) => row.reduce((a, b) => Math.max(a, b));
/** @param {Float64Array} row */
const leastOf = (row) => row.reduce((a, b) => Math.min(a, b));

/** @type {Record<string, (row: Float64Array) => number>} */
export const REDUCTIONS = {
  sum: sumOf,
  mean: (row) => sumOf(row) / row.length,
  prod: (row) => row.reduce((a, b) => a * b, 1),
  amax: mostOf,
  amin: leastOf,
  argmax: (row) => row.indexOf(mostOf(row)),
  argmin: (row) => row.indexOf(leastOf(row)),
  any: (row) => Number(row.some(Boolean)),
};

/**
 * Multiply each row of `left` by each row of `right`, within each of a batch of matrices.
 * @param {Float64Array} result
 * @param {Float64Array} left
 * @param {Float64Array} right
 * @param {number} width
 * @param {number} batch
 */
export function dot(result, left, right, width, batch) {
  const [leftSize, rightSize] = [left.length / batch, right.length / batch];
  let at = 0;
  for (let row = 0; row < left.length; row += width) {
    const first = Math.floor(row / leftSize) * rightSize;
    for (let column = first; column < first + rightSize; column += width) {
      let sum = 0;
      for (let i = 0; i < width; i++) sum += left[row + i] * right[column + i];
      result[at++] = sum;
    }
  }
}
